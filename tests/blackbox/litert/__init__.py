""".tflite files of our own, and what LiteRT's reference kernels make of them."""
