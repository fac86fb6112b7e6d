"""The workflow that suits a project."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from eval_core.cli.starter import template
from eval_core.cli.starter.adapter_text import is_for_node
from eval_core.cli.starter.suite_text import env_examples, scalar
from eval_core.project import git
from eval_core.project.paths import folders_up
from eval_core.project.survey.find import Find
from eval_core.project.survey.listing import text_of

_INSTALLS = {
    "pnpm-lock.yaml": "corepack enable && pnpm install --frozen-lockfile",
    "yarn.lock": "corepack enable && yarn install --frozen-lockfile",
    "bun.lock": "npx --yes bun install --frozen-lockfile",
    "package-lock.json": "npm ci",
}
# By a word in the agent's file.
_PROVIDERS = {
    "openai|from agents ": "OPENAI_API_KEY",
    "anthropic": "ANTHROPIC_API_KEY",
    r"google\.adk|google.genai": "GOOGLE_API_KEY",
    "@ai-sdk/google": "GOOGLE_GENERATIVE_AI_API_KEY",
    "groq": "GROQ_API_KEY",
    "InferenceClientModel": "HF_TOKEN",
}
# GitHub allows no secret whose name starts with its own.
_SECRET = re.compile(r"^(?:export )?(?!GITHUB_)([A-Z][A-Z0-9_]*_(?:KEY|KEY_ID|TOKEN|SECRET)) *=", re.MULTILINE)
_KEY_LINE = "OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}"


def workflow(top: Path, suite: Path, find: Find | None) -> str:
    place = scalar(str(suite.relative_to(top)))
    if find and (is_for_node(find) or find.kind == "program"):
        text = _on_the_host(top, find)
        if suite.parent != top:
            text = text.replace(
                "goldgate run\n        env:", f'goldgate run "$SUITE"\n        env:\n          SUITE: {place}'
            )
            text = text.replace("{report:", f"{{suite: {place}, report:")
    else:
        text = template("workflow.yml")
        if suite.parent != top:
            text = text.replace("        env:", f"        with: {{suite: {place}}}\n        env:")
    if find and (keys := keys_of(find)):
        text = text.replace(_KEY_LINE, "\n          ".join(_KEY_LINE.replace("OPENAI_API_KEY", key) for key in keys))
    return text.replace("[main]", f"[{git.default_branch(top)}]")


def keys_of(find: Find) -> list[str]:
    """The names of the secrets that the agent seems to need."""
    listed = [name for example in env_examples(find) for name in _SECRET.findall(text_of(example))]
    # The model is often named in a file of settings beside the agent's.
    beside = find.file.parent.glob(f"*{find.file.suffix}") if find.file.is_file() else ()
    return list(dict.fromkeys(listed or _keys_for([find.file]) or _keys_for(beside)))


def _keys_for(files: Iterable[Path]) -> list[str]:
    source = "\n".join(map(text_of, files))
    return [key for word, key in _PROVIDERS.items() if re.search(word, source)]


def _on_the_host(top: Path, find: Find) -> str:
    text = template("host_workflow.yml")
    if not is_for_node(find):
        return re.sub(r"- uses: actions/setup-node.*npm ci", "# Build your agent here.", text, flags=re.DOTALL)
    locks = (folder / name for folder in folders_up(find.root, top) for name in _INSTALLS)
    lock = next((path for path in locks if path.exists()), find.root / "package.json")
    install = _INSTALLS.get(lock.name, "npm install")
    if lock.parent != top:
        install += f"\n        working-directory: {json.dumps(str(lock.parent.relative_to(top)))}"
    return text.replace("npm ci", install)
