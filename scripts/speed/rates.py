"""The multiply-adds a second of one large matrix product, which no stage can beat."""

import time

import numpy as np

from harpynet.models.onnx_graph import Graph
from harpynet.models.onnx_runtime import session
from harpynet.models.x86 import products, tiles

SIDE = 1024  # of the matrices


def least_seconds(work):
    spent = []
    for _ in range(16):
        began = time.process_time()
        work()
        spent.append(time.process_time() - began)
    return min(spent)


def float_rate():
    square = np.ones((SIDE, SIDE), np.float32)
    return SIDE**3 / least_seconds(lambda: square @ square)


def int8_rates():
    """By whose it is. Each takes floats and gives floats."""
    square = np.random.default_rng(0).standard_normal((SIDE, SIDE), np.float32)
    graph, shape = Graph("product"), [SIDE, SIDE]
    graph.add("Identity", graph.product("x", square, square[0]), output="y")
    loaded = session(graph.serialised({"x": shape}, {"y": shape}))
    ways = {"ONNX Runtime": lambda: loaded.run(None, {"x": square})}
    if tiles.INSTRUCTIONS:
        panels = products.Panels(*map(products.aligned, products.in_panels(square, square[0])))
        ways["our kernel"] = lambda: products.int8_product(square, panels)
    return {whose: SIDE**3 / least_seconds(work) for whose, work in ways.items()}
