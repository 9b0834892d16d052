"""What people paste to name a model or a GGUF on the hub. Nothing here makes a request."""

import huggingface_hub
import pytest

from tokparity.core.errors import TokparityError
from tokparity.sources.address import Address, gguf_address, model_address
from tokparity.sources.models import select_models, short_name
from tokparity.sources.names import choose

PAGE = "https://huggingface.co/o/r"
SHARED_WITH_THE_CLIENT = {
    "hf://o/r": Address("o/r"),
    "hf://models/o/r/": Address("o/r"),
    "hf://o/r@v1/a/b": Address("o/r", "v1", "a/b"),
    "hf://o/r@refs/pr/12": Address("o/r", "refs/pr/12"),
    "hf://o/r@refs/pr/1/a": Address("o/r", "refs/pr/1", "a"),
    "hf://o/r@team%2Fnew/a@1:b.gguf": Address("o/r", "team/new", "a@1:b.gguf", is_file=True),
    PAGE: Address("o/r"),
    "huggingface.co/o/r/tree/main": Address("o/r", "main"),
    f"{PAGE}/tree/refs%2Fpr%2F1/a%20b#top": Address("o/r", "refs/pr/1", "a b"),
    f"{PAGE}/blob/refs/pr/1/a/tokenizer.json": Address("o/r", "refs/pr/1", "a/tokenizer.json", is_file=True),
    f"{PAGE}/resolve/main/weights?download=true": Address("o/r", "main", "weights", is_file=True),
}
OTHERS = {
    "o/r": Address("o/r"),
    "o/r@team/new": Address("o/r", "team/new"),
    "o/r:q4_k_m": Address("o/r", tag="q4_k_m"),
    "o/r@refs/pr/1:Q8_0": Address("o/r", "refs/pr/1", tag="Q8_0"),
    "o/r:m-Q8_0.gguf": Address("o/r", tag="m-Q8_0.gguf"),
    "hf.co/o/r:Q4_K_M": Address("o/r", tag="Q4_K_M"),
    "hf://o/r@v1:Q4_K_M": Address("o/r", "v1", tag="Q4_K_M"),
}


@pytest.fixture(autouse=True)
def public_hub(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", "https://huggingface.co")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("text", "address"), (SHARED_WITH_THE_CLIENT | OTHERS).items())
def test_an_address_means_the_same_as_a_model_and_as_a_gguf(text, address):
    assert model_address(text) == gguf_address(text) == address
    assert model_address(address.uri).uri == address.uri


@pytest.mark.skipif(not hasattr(huggingface_hub, "parse_hf_uri"), reason="this client parses no addresses")
def test_and_as_it_does_to_the_hubs_client():
    for text, address in SHARED_WITH_THE_CLIENT.items():
        theirs = huggingface_hub.parse_hf_uri(text)
        assert (theirs.id, theirs.revision, theirs.path_in_repo) == (address.repo, address.revision, address.path)


def test_a_subfolder_comes_back_from_its_id():
    assert model_address("o/r/a/b@refs/pr/1") == Address("o/r", "refs/pr/1", "a/b")
    odd = Address("o/r", "v1", "a @:%41")
    assert model_address(f"{odd.hub_id}@v1") == odd


def test_a_path_stays_a_path(tmp_path):
    (tmp_path / "out/here:Q4").mkdir(parents=True)
    paths = ["out/here:Q4", "out/gone", "gone", "gone/m.gguf", "a/b/c", "./a/b", "/a/b", "C:/a/b", "C:\\a\\b", "C:m"]
    assert [path for path in paths if gguf_address(path)] == []
    assert model_address("out/run/last") is None


def test_other_urls_are_fetched_as_they_stand(monkeypatch):
    assert gguf_address("https://huggingface.co/datasets/o/r/resolve/main/m.gguf") is None
    assert gguf_address("https://huggingface.co.example/o/r/blob/main/m.gguf") is None
    monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", "https://hub.example/hf")
    assert gguf_address(f"{PAGE}/resolve/main/m.gguf") is None
    assert gguf_address("https://hub.example/hf/o/r/resolve/main/m.gguf").uri == "hf://o/r@main/m.gguf"


@pytest.mark.parametrize("text", ["hf://o", "hf://datasets/o/r", "hf://o/r@", "hf://o/r/../x", "o/r@..%2Fx"])
def test_a_bad_address_is_named(cli, text):
    for arguments in (["check", text], ["inspect", text]):
        done = cli(*arguments)
        assert done.code == 2
        assert text in done.err
        assert "Write " in done.err


@pytest.mark.parametrize(
    ("model", "way"),
    [
        ("o/r:Q4_K_M", "Pass it with --gguf"),
        (f"{PAGE}/blob/v1/a/tokenizer_v2.json", "Pass the folder that holds it: hf://o/r@v1/a"),
        (f"{PAGE}/discussions/1", "Pass org/name"),
    ],
)
def test_what_is_no_model_is_not_taken_for_the_one_beside_it(cli, model, way):
    assert way in cli("check", model).err


def test_a_list_of_models_takes_addresses(tmp_path):
    ids = ["o/r", "o/r/a", "hf://o/r/b"]
    (tmp_path / "m.toml").write_text("".join(f'[[model]]\nid = "{id}"\nrevision = "x/y"\n' for id in ids))
    models = [(model.name, model_address(model.source)) for model in select_models([], tmp_path / "m.toml")]
    assert models == [(f"r-{path}".strip("-"), Address("o/r", "x/y", path)) for path in ("", "a", "b")]
    assert short_name(f"{PAGE}/resolve/main/tokenizer.json?download=true") == "r"


FILES = [
    *("m-Q4_K_M.gguf", "m.q4_k.gguf", "m-IQ4_XS.gguf", "m-UD-Q2_K_XL.gguf", "m-BF16.gguf", "mmproj-m-F16.gguf"),
    *("mtp-m-Q4_K_M.gguf", "Q8_0/m-Q8_0-00001-of-00002.gguf", "Q8_0/m-Q8_0-00002-of-00002.gguf"),
    *("a-Q5_0.gguf", "b-Q5_0.gguf"),
]


@pytest.mark.parametrize(
    ("tag", "file"),
    [
        ("q4_k_m", "m-Q4_K_M.gguf"),
        ("latest", "m-Q4_K_M.gguf"),
        ("Q4_K", "m.q4_k.gguf"),
        ("UD-Q2_K_XL", "m-UD-Q2_K_XL.gguf"),
        ("Q2_K_XL", "m-UD-Q2_K_XL.gguf"),
        ("Q8_0", "Q8_0/m-Q8_0-00001-of-00002.gguf"),
        ("b-q5_0.gguf", "b-Q5_0.gguf"),
    ],
)
def test_a_tag_picks_one_model(tag, file):
    assert choose(FILES, tag, "o/r") == file


def test_an_unknown_or_ambiguous_tag_lists_what_there_is():
    for tag in ("F16", "Q4_XS", "Q2_K", "Q4.*"):
        with pytest.raises(TokparityError, match="among Q4_K_M, q4_k, IQ4_XS, UD-Q2_K_XL, BF16, Q8_0, Q5_0"):
            choose(FILES, tag, "o/r")
    with pytest.raises(TokparityError, match=r"fits 2 GGUFs: a-Q5_0\.gguf, b-Q5_0\.gguf"):
        choose(FILES, "Q5_0", "o/r")
