"""The readable, trainable definition of the network. Tensors are NCHW."""
