"""Decoders that generate tokens, and the plain greedy loop that they are held to."""

import numpy as np
import onnxruntime

from tests.cli.networks import network

WORDS, WIDTH = 50, 32
CACHE = {"past": "past_key_values.0.key", "present": "present.0.key"}
SIGNATURE = f"""(int64[batch, length] input_ids, int64[batch, total] attention_mask, int64[batch, length] position_ids,
    float[batch, 1, cached, {WIDTH}] past)
    => (float[batch, length, {WORDS}] logits, float[batch, 1, total, {WIDTH}] present)"""
STEP = """
    words = Gather(table, input_ids) spots = Gather(places, position_ids) e = Add(words, spots)
    key = Unsqueeze(e, one) [grow] present = Concat<axis = 2>(past, key)
    flat = Cast<to = 1>(attention_mask) weights = Unsqueeze(flat, one_two) summed = MatMul(weights, present)
    context = Squeeze(summed, one) mixed = Add(e, context) h = Sin(mixed) logits = MatMul(h, head)"""


def decoder(step=STEP, places=64):
    """Each token depends on every one before it that the mask keeps, and on its position."""
    axes = {"one": np.array([1]), "one_two": np.array([1, 2])}
    model = network(SIGNATURE, step, table=(WORDS, WIDTH), places=(places, WIDTH), head=(WIDTH, WORDS), **axes)
    for value in (*model.graph.input, *model.graph.output):
        value.name = CACHE.get(value.name, value.name)
    for node in model.graph.node:
        for names in (node.input, node.output):
            names[:] = [CACHE.get(name, name) for name in names]
    return model


def plain_step(session, arrays, cache):
    feed = {each.name: cache.get(each.name, arrays.get(each.name)) for each in session.get_inputs()}
    outputs = dict(zip((each.name for each in session.get_outputs()), session.run(None, feed), strict=True))
    for name, value in outputs.items():
        past = name.replace("present", "past_key_values")
        if past != name and not ("encoder" in past and past in cache):
            cache[past] = value
    return outputs["logits"]


def greedy(sessions, prompt, count, mask=None, step=plain_step, **fixed):
    """`sessions` are those for the first step and for the later ones. Returns the first row's tokens."""
    mask = np.ones_like(prompt) if mask is None else mask
    empty = {
        each.name: np.zeros((len(prompt), each.shape[1], 0, each.shape[3]), np.float32)
        for each in sessions[0].get_inputs()
        if each.name.startswith("past")
    }
    tokens, cache, fresh = [], {}, prompt
    for done in range(count):
        positions = (mask.cumsum(axis=1) - mask)[:, -fresh.shape[1] :]
        arrays = {"input_ids": fresh, "attention_mask": mask, "position_ids": positions, **empty, **fixed}
        logits = step(
            sessions[min(done, len(sessions) - 1)], arrays | {"use_cache_branch": np.array([done > 0])}, cache
        )
        fresh, mask = logits[:, -1:].argmax(axis=-1), np.pad(mask, ((0, 0), (0, 1)), constant_values=1)
        tokens.append(int(fresh[0, 0]))
    return tokens


def on_cpu(*paths):
    return [onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"]) for path in paths]
