"""The lessons' figures. None uses pyplot, so none affects a notebook's current figure."""
