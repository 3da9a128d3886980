"""Small files as patterns of dots on origami, and back."""
