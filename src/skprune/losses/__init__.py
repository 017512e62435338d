"""Links, and the losses that trees are fitted on."""
