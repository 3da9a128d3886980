"""The layered photo codec: AV1, its layers, outlines and the restorer."""
