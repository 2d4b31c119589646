"""Removes the loads and stores around whole-tensor ops, because pl passes the tensor directly."""

from fuzzgen.ir.nodes import Block, Load, Statement, Store
from fuzzgen.ir.types import Space
from fuzzgen.ir.walk import find, rename, rewrite
from fuzzgen.targets.writing.speller import Speller


def without_tensor_values(body: Block, speller: Speller) -> Block:
    """The speller still knows each value's type, under the name of its tensor."""
    loaded = {load.name: load.tensor for load in find(body, Load) if load.space is Space.GLOBAL}
    stores = find(body, Store)
    stored = {store.value: store.tensor for store in stores if speller.tile(store.value).space is Space.GLOBAL}

    def kept(statement: Statement) -> Statement | None:
        if isinstance(statement, Load) and statement.name in loaded:
            return None
        if isinstance(statement, Store) and statement.value in stored:
            return None
        return statement

    return rename(rewrite(body, kept), loaded | stored)
