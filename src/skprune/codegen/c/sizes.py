from collections import defaultdict

CODE_BYTES = defaultdict(lambda: 100)
