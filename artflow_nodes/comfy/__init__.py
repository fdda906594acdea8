"""The ComfyUI nodes. Only this package and video/nodes.py import the host."""
