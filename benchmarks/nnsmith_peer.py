"""Prints NNSmith's CPU seconds for a 20-op model with inputs and golden. speed.py runs it in NNSmith's environment."""

import logging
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
count = int(sys.argv[1])
start = time.process_time()
for seed in range(count):
    graph = model_gen(opset=opset, method="concolic", seed=seed, max_nodes=20, max_elem_per_tensor=1024)
    model = kind.from_gir(graph.make_concrete())
    model.refine_weights()
    model.make_oracle()
print((time.process_time() - start) / count)
