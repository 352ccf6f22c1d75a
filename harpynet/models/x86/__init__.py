"""The layers of a neural network, compiled for x86 processors, with matrix products in int8."""
