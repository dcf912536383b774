"""Small Stable Diffusion pipelines with the true architecture and seeded random weights, exported by Optimum.

`python scripts/export_pipelines.py OUT_DIR` writes sd1, sd2 and xl there, and downloads nothing.
It needs optimum-onnx 0.1, diffusers 0.35, and onnxruntime, with which Optimum settles the dimensions of outputs.
"""

import json
import string
import sys
import tempfile
from pathlib import Path
from typing import Any

import diffusers
import torch
import transformers
from optimum.exporters.onnx import onnx_export_from_model

TOKENS = 77
TEXT_WIDTH = 32
# The second encoder's two widths differ from the first's and from each other, so that a mix-up fails on shape.
TEXT_2_WIDTH = 48
POOLED_WIDTH = 40
TIME_IDS = 6
TIME_ID_WIDTH = 8

LETTERS = string.ascii_lowercase + string.digits + string.punctuation
# CLIP pools at the highest token id, so the end of text comes last.
VOCABULARY = [*LETTERS, *(f"{letter}</w>" for letter in LETTERS), "<|startoftext|>", "<|endoftext|>"]


def tokenizer(pad_token: str) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        vocabulary, merges = Path(folder, "vocab.json"), Path(folder, "merges.txt")
        vocabulary.write_text(json.dumps({token: index for index, token in enumerate(VOCABULARY)}))
        merges.write_text("#version: 0.2\n")
        return transformers.CLIPTokenizer(vocabulary, merges, pad_token=pad_token, model_max_length=TOKENS)


def text_config(width: int, activation: str) -> Any:
    return transformers.CLIPTextConfig(
        vocab_size=len(VOCABULARY),
        bos_token_id=len(VOCABULARY) - 2,
        eos_token_id=len(VOCABULARY) - 1,
        max_position_embeddings=TOKENS,
        hidden_size=width,
        hidden_act=activation,
        intermediate_size=4 * width,
        projection_dim=POOLED_WIDTH,
        num_hidden_layers=2,
        num_attention_heads=4,
    )


def vae(scaling_factor: float) -> Any:
    """Four blocks give the true scale factor of 8."""
    return diffusers.AutoencoderKL(
        down_block_types=["DownEncoderBlock2D"] * 4,
        up_block_types=["UpDecoderBlock2D"] * 4,
        block_out_channels=[16, 16, 32, 32],
        norm_num_groups=8,
        latent_channels=4,
        sample_size=64,
        scaling_factor=scaling_factor,
    )


def unet(**options: Any) -> Any:
    return diffusers.UNet2DConditionModel(
        sample_size=8,
        in_channels=4,
        out_channels=4,
        block_out_channels=[32, 64],
        layers_per_block=1,
        norm_num_groups=8,
        **options,
    )


def scheduler(kind: Any, **options: Any) -> Any:
    return kind(beta_start=0.00085, beta_end=0.012, beta_schedule="scaled_linear", steps_offset=1, **options)


def stable_diffusion(activation: str, pad_token: str, schedule: Any, **unet_options: Any) -> Any:
    return diffusers.StableDiffusionPipeline(
        tokenizer=tokenizer(pad_token),
        text_encoder=transformers.CLIPTextModel(text_config(TEXT_WIDTH, activation)),
        unet=unet(
            down_block_types=["CrossAttnDownBlock2D", "DownBlock2D"],
            up_block_types=["UpBlock2D", "CrossAttnUpBlock2D"],
            cross_attention_dim=TEXT_WIDTH,
            **unet_options,
        ),
        vae=vae(0.18215),
        scheduler=schedule,
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    )


def sd1() -> Any:
    schedule = scheduler(diffusers.PNDMScheduler, skip_prk_steps=True)
    return stable_diffusion("quick_gelu", "<|endoftext|>", schedule, attention_head_dim=4)


def sd2() -> Any:
    schedule = scheduler(
        diffusers.DDIMScheduler, prediction_type="v_prediction", clip_sample=False, set_alpha_to_one=False
    )
    return stable_diffusion("gelu", "!", schedule, attention_head_dim=[2, 4], use_linear_projection=True)


def xl() -> Any:
    return diffusers.StableDiffusionXLPipeline(
        tokenizer=tokenizer("<|endoftext|>"),
        tokenizer_2=tokenizer("!"),
        text_encoder=transformers.CLIPTextModel(text_config(TEXT_WIDTH, "quick_gelu")),
        text_encoder_2=transformers.CLIPTextModelWithProjection(text_config(TEXT_2_WIDTH, "gelu")),
        unet=unet(
            down_block_types=["DownBlock2D", "CrossAttnDownBlock2D"],
            up_block_types=["CrossAttnUpBlock2D", "UpBlock2D"],
            cross_attention_dim=TEXT_WIDTH + TEXT_2_WIDTH,
            attention_head_dim=[2, 4],
            use_linear_projection=True,
            addition_embed_type="text_time",
            addition_time_embed_dim=TIME_ID_WIDTH,
            projection_class_embeddings_input_dim=POOLED_WIDTH + TIME_IDS * TIME_ID_WIDTH,
        ),
        vae=vae(0.13025),
        scheduler=scheduler(diffusers.EulerDiscreteScheduler, timestep_spacing="leading"),
        add_watermarker=False,
    )


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit("usage: export_pipelines.py OUT_DIR")
    for seed, build in enumerate([sd1, sd2, xl]):
        torch.manual_seed(seed)
        onnx_export_from_model(build(), Path(sys.argv[1], build.__name__), task="text-to-image", do_validation=False)


if __name__ == "__main__":
    main()
