"""Prints NNSmith's median CPU seconds for a 20-op model with inputs and golden, by its default method.

speed.py runs it in NNSmith's environment, with the number of models and the most elements of a tensor.
"""

import logging
import statistics
import sys
import time
import warnings

import torch
from nnsmith.graph_gen import model_gen
from nnsmith.materialize import Model
from nnsmith.narrow_spec import auto_opset

logging.disable()
warnings.simplefilter("ignore")
torch.set_num_threads(1)
kind = Model.init("torch", "cpu")
kind.add_seed_setter()
opset = auto_opset(kind, vulops=False)
count, elements = map(int, sys.argv[1:])
seconds = []
for seed in range(count):
    start = time.process_time()
    graph = model_gen(opset=opset, method="symbolic-cinit", seed=seed, max_nodes=20, max_elem_per_tensor=elements)
    model = kind.from_gir(graph.make_concrete())
    model.refine_weights()
    model.make_oracle()
    seconds.append(time.process_time() - start)
print(statistics.median(seconds))
