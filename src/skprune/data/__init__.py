"""Plain data: rows, labels, pools of predictions and fronts."""
