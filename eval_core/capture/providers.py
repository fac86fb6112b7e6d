"""The hosts that are known to serve models, and nothing else."""

import re

# `*` stands for one label of a name, or a part of one.
_HOSTS = """
    api.openai.com  *.api.openai.com
    *.openai.azure.com  *.services.ai.azure.com  *.*.models.ai.azure.com  models.inference.ai.azure.com
    api.anthropic.com  claude.googleapis.com
    generativelanguage.googleapis.com  aiplatform.googleapis.com  *-aiplatform.googleapis.com
    aiplatform.*.rep.googleapis.com
    bedrock-runtime.*.amazonaws.com  bedrock-runtime-fips.*.amazonaws.com  bedrock-mantle.*.api.aws
    openrouter.ai  ai-gateway.vercel.sh  gateway.ai.cloudflare.com  models.github.ai  router.huggingface.co
    api.groq.com  api.mistral.ai  codestral.mistral.ai  api.deepseek.com  api.together.xyz  api.together.ai
    api.x.ai  api.fireworks.ai  api.cerebras.ai  api.cohere.ai  api.cohere.com  api.deepinfra.com  api.sambanova.ai
    api.moonshot.ai  api.moonshot.cn  api.z.ai  open.bigmodel.cn  api.minimax.io  api.minimaxi.com
    dashscope.aliyuncs.com  dashscope-intl.aliyuncs.com  inference.baseten.co  integrate.api.nvidia.com
"""
_KNOWN = re.compile("|".join(re.escape(host).replace(r"\*", "[a-z0-9-]+") for host in _HOSTS.split()))


def is_provider(host: str) -> bool:
    return bool(_KNOWN.fullmatch(host.lower().removesuffix(".")))
