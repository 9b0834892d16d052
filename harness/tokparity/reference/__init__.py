"""Where expected values come from: Hugging Face, mistral-common and tiktoken."""

from tokparity.reference.facts import Facts
from tokparity.reference.reference import Decoded, Reference
from tokparity.reference.views import VIEWS

__all__ = ["VIEWS", "Decoded", "Facts", "Reference"]
