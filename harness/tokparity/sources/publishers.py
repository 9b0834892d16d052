"""The hub's accounts whose names are no secret. A folder under any other name is never looked up there."""

_QUANTISERS = "ggml-org bartowski unsloth lmstudio-community mradermacher TheBloke QuantFactory second-state"
_MAKERS = (
    "meta-llama Qwen google microsoft mistralai deepseek-ai openai nvidia ibm-granite HuggingFaceTB allenai "
    "CohereLabs tiiuae zai-org moonshotai LiquidAI NousResearch bigcode nomic-ai BAAI mixedbread-ai Snowflake jinaai"
)
_PUBLISHERS = frozenset(f"{_QUANTISERS} {_MAKERS}".lower().split())


def is_public_publisher(name: str) -> bool:
    return name.lower() in _PUBLISHERS
