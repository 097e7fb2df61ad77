"""From a photo to upright crops: decoding, detection and alignment."""
