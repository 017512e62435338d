"""Fit a small sum of trees to a teacher's outputs, by growing, refitting, moving and cutting."""
