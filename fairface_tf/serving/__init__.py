"""SavedModel exports, and prediction on raw photos with them."""
