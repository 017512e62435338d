"""The figures of Table 1 in C. Qian, Y. Yu and Z.-H. Zhou, "Pareto Ensemble Pruning", AAAI 2015."""

import pandas as pd

#: The paper's label for each method, in the order of its columns.
LABELS = {
    "pep": "PEP",
    "bagging": "Bagging",
    "best_individual": "BI",
    "reduce_error": "RE",
    "kappa": "Kappa",
    "complementarity": "CP",
    "margin_distance": "MD",
    "drep": "DREP",
    "ea": "EA",
}

# Mean/deviation of the test error, in thousandths.
_ERRORS = """
australian      144/20  143/17  152/23  144/20  143/21  145/22  148/22  144/19  143/20
breast-cancer   275/41  279/37  298/44  277/31  287/37  282/43  295/44  275/36  275/32
disorders       304/39  327/47  365/47  320/44  326/42  306/39  337/35  316/45  317/46
heart-statlog   197/37  195/38  235/49  187/44  201/38  199/44  226/48  194/44  196/32
house-votes      45/19   41/13   47/16   43/18   44/17   45/17   48/18   45/17   41/12
ionosphere       88/21   92/25  117/22   86/21   84/20   89/21  100/26   85/21   93/26
kr-vs-kp         10/3    15/7    11/4    10/4    10/3    11/3    11/5    11/3    12/4
letter-ah        13/5    21/6    23/8    15/6    12/6    15/6    17/7    14/5    17/6
letter-br        46/8    59/13   78/12   48/12   48/14   48/12   57/14   48/9    53/11
letter-oq        43/9    49/12   78/17   46/11   42/11   42/10   46/11   41/10   44/11
optdigits        35/6    38/7    95/8    36/6    35/5    36/5    37/6    35/6    35/6
satimage-12v57   28/4    29/4    52/6    29/4    28/4    29/4    29/4    29/4    29/4
satimage-2v5     21/7    23/9    33/10   23/7    22/7    21/8    26/10   22/8    21/8
sick             15/3    18/4    18/4    16/3    17/3    16/3    17/3    16/3    17/4
sonar           248/56  266/52  310/51  267/53  249/59  250/48  268/55  257/56  251/41
spambase         65/6    68/7    93/8    66/6    66/6    66/6    68/7    65/6    66/6
tic-tac-toe     131/27  164/28  212/28  135/26  132/23  132/26  145/22  129/26  138/20
vehicle-bo-vs   224/23  228/26  257/25  226/22  233/24  234/24  244/24  234/26  230/24
vehicle-b-v      18/11   27/14   24/13   20/11   19/12   20/11   21/11   19/13   26/13
vote             44/18   47/18   46/16   44/17   41/16   43/16   45/14   43/19   45/15
"""
# Mean/deviation of the size. Bagging and BI have no column.
_SIZES = """
australian      10.6/4.2   12.5/6.0   14.7/12.6  11.0/9.7    8.5/14.8  11.7/4.7   41.9/6.7
breast-cancer    8.4/3.5    8.7/3.6   26.1/21.7   8.8/12.3   7.8/15.2   9.2/3.7   44.6/6.6
disorders       14.7/4.2   13.9/4.2   24.7/16.3  15.3/10.6  17.7/20.0  13.9/5.9   42.0/6.2
heart-statlog    9.3/2.3   11.4/5.0   17.9/11.1  13.2/8.2   13.6/21.1  11.3/2.7   44.2/5.1
house-votes      2.9/1.7    3.9/4.0    5.5/3.3    4.7/4.4    5.9/14.1   4.1/2.7   46.5/6.1
ionosphere       5.2/2.2    7.9/5.7   10.5/6.9    8.5/6.3   10.7/14.6   8.4/4.3   48.8/5.1
kr-vs-kp         4.2/1.8    5.8/4.5   10.6/9.1    9.6/8.6    7.2/15.2   7.1/3.9   45.9/5.8
letter-ah        5.0/1.9    7.3/4.4    7.1/3.8    8.7/4.7   11.0/10.9   7.8/3.6   42.5/6.5
letter-br       10.9/2.6   15.1/7.3   13.8/6.7   12.9/6.8   23.2/17.6  11.3/3.5   38.3/7.8
letter-oq       12.0/3.7   13.6/5.8   13.9/6.0   12.3/4.9   23.0/15.6  13.7/4.9   39.3/8.2
optdigits       22.7/3.1   25.0/9.3   25.2/8.1   21.4/7.5   46.8/23.9  25.0/8.0   41.4/7.6
satimage-12v57  17.1/5.0   20.8/9.2   22.1/10.3  21.2/10.0  37.6/24.3  18.1/4.9   42.7/5.2
satimage-2v5     5.7/1.7    6.8/3.2    7.6/4.2   10.9/7.0   26.2/28.1   7.7/3.5   44.1/4.8
sick             6.9/2.8    7.5/3.9   10.9/6.0   11.5/10.0   8.3/13.6  11.6/6.7   44.7/8.2
sonar           11.4/4.2   11.0/4.1   20.6/9.3   13.9/7.1   20.6/20.7  14.4/5.9   43.1/6.4
spambase        17.5/4.5   18.5/5.0   20.0/8.1   19.0/9.9   28.8/17.0  16.7/4.6   39.7/6.4
tic-tac-toe     14.5/3.8   16.1/5.4   17.4/6.5   15.4/6.3   28.0/22.6  13.6/3.4   39.8/8.2
vehicle-bo-vs   16.5/4.5   15.7/5.7   16.5/8.2   11.2/5.7   21.6/20.4  13.2/5.0   41.9/5.6
vehicle-b-v      2.8/1.1    3.4/2.1    4.5/1.6    5.3/7.4    2.8/3.8    4.0/3.9   48.0/5.6
vote             2.7/1.1    3.2/2.7    5.1/2.6    5.4/5.2    6.0/9.8    3.9/2.5   47.8/6.1
"""


def published_table() -> pd.DataFrame:
    """Table 1 of Qian, Yu and Zhou (AAAI 2015): 30 repeats with 100 bagged C4.5 trees.

    Returns
    -------
    DataFrame
        `dataset`, `method`, `error_mean`, `error_std`, `size_mean` and `size_std`, for 20
        two-class sets and nine methods. "bagging" and "best_individual" have no size.
    """
    sized = [name for name in LABELS if name not in ("bagging", "best_individual")]
    errors, sizes = _parse(_ERRORS, list(LABELS), "error", 1000), _parse(_SIZES, sized, "size", 1)
    return errors.merge(sizes, how="left")


def _parse(text: str, methods: list[str], measure: str, scale: int) -> pd.DataFrame:
    rows = [
        (dataset, method, *(float(figure) / scale for figure in cell.split("/")))
        for dataset, *cells in map(str.split, text.strip().splitlines())
        for method, cell in zip(methods, cells, strict=True)
    ]
    return pd.DataFrame(rows, columns=["dataset", "method", f"{measure}_mean", f"{measure}_std"])
