"""Things about a face that should not decide a model's answer, and the ways to score them."""
