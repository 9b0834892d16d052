"""Finding the GGUFs of a machine."""

import json
import os
import sqlite3
import sys
from contextlib import closing

import pytest

from homes import fill_all_but_ollama, into_hub_cache, into_ollama, move_in, put
from tokparity.sources import ollama_store
from tokparity.sources.discovery import discover
from tokparity.sources.ggufs import open_gguf
from tokparity.sources.stores import repository_of


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    return move_in(tmp_path / "home", monkeypatch)


def names(*places):
    found = discover(list(map(str, places)))
    assert found.problems == []
    return [(file.store, file.name) for file in found.files]


def test_each_model_of_each_store_is_found_once_under_its_owner_s_name(home, good):
    blob = into_ollama(home / ".ollama/models", "llama3.1:8b", good("gpt2"))
    put(blob.with_name("sha256-0123abcd-partial"), blob)
    put(home / ".ollama/models/manifests/registry.ollama.ai/library/big/cloud", '{"layers": []}')
    expected = {"ollama": "llama3.1:8b", **fill_all_but_ollama(home, good("gpt2"))}
    (home / ".lmstudio/models/q/M-GGUF/the same.gguf").symlink_to("m-Q4_K_M.gguf")
    (home / ".lmstudio/models/q/loop").symlink_to(home / ".lmstudio")
    assert names() == list(expected.items())
    repositories = [repository_of(file.source) for file in discover([]).files]
    assert repositories == [None, None, "q/M-GGUF", None, None, "q/M-GGUF"]  # Anyone can make a folder in LM Studio's.


@pytest.mark.parametrize(
    ("platform", "folders"),
    [
        (
            "darwin",
            [
                "Library/Caches/llama.cpp",
                "Library/Application Support/Jan/data/models/x",
                "Library/Application Support/nomic.ai/GPT4All",
            ],
        ),
        (
            "win32",
            ["AppData/Local/llama.cpp", "AppData/Roaming/Jan/data/llamacpp/models/x", "AppData/Local/nomic.ai/GPT4All"],
        ),
    ],
)
def test_the_places_of_other_systems(home, good, monkeypatch, platform, folders):
    for folder in folders:
        put(home / folder / "m.gguf", good("t5"))
    monkeypatch.setattr(sys, "platform", platform)
    assert [store for store, _ in names()] == ["llama.cpp", "jan", "gpt4all"]


def test_each_program_s_variable_or_setting_is_followed(home, good, tmp_path, monkeypatch):
    disk = tmp_path / "disk"
    into_ollama(disk / "o", "hf.co/q/M-GGUF:Q4_0", good("t5"))
    for folder in ("s/q/r", "moved/models/q/r", "l", "j/llamacpp/models/x", "g", "imported"):
        put(disk / folder / "m.gguf", good("t5"))
    monkeypatch.setenv("OLLAMA_MODELS", str(disk / "o"))
    monkeypatch.setenv("LLAMA_CACHE", str(disk / "l"))
    put(home / ".lmstudio-home-pointer", f"{disk / 'moved'}\n")
    put(disk / "moved/settings.json", "\ufeff" + json.dumps({"downloadsFolder": str(disk / "s")}))
    put(home / ".local/share/Jan/settings.json", json.dumps({"data_folder": str(disk / "j")}))
    put(disk / "j/llamacpp/models/mine/model.yml", f"name: mine\r\nmodel_path: '{disk}/imported/m.gguf'\r\n")
    put(home / ".config/nomic.ai/GPT4All.ini", f'[General]\r\nmodelPath="{disk}/g/"\r\n')
    assert names() == [
        ("ollama", "hf.co/q/M-GGUF:Q4_0"),
        *[("lmstudio", "q/r/m.gguf")] * 2,
        ("llama.cpp", "m.gguf"),
        *(("jan", name) for name in ("mine", "x/m.gguf")),
        ("gpt4all", "m.gguf"),
    ]
    assert repository_of(discover([]).files[0].source) == "q/M-GGUF"


def test_a_folder_that_is_named_may_hold_stores_shards_and_files_without_a_suffix(home, good, tmp_path):
    disk = tmp_path / "disk"
    into_ollama(disk / "o", "a:latest", good("t5"))
    into_hub_cache(disk / "hub", "q/r", "m.gguf", good("bert"))
    for name in ("m-00001-of-00002.gguf", "m-00002-of-00002.gguf", "UPPER.GGUF", "bare"):
        put(disk / name, good("t5"))
    put(disk / "._UPPER.GGUF", "a Mac's notes")
    os.mkfifo(disk / "pipe.gguf")
    plain = [("path", str(disk / name)) for name in ("UPPER.GGUF", "bare", "m-00001-of-00002.gguf")]
    assert names(disk, disk / "bare") == [*plain, ("path", "q/r/m.gguf"), ("ollama", "a:latest")]
    assert open_gguf(discover([str(disk)]).files[-1].source).vocab.family == "t5"


def test_what_lies_beside_a_store_a_download_or_a_clone(home, good, tmp_path):
    disk = tmp_path / "disk"
    into_ollama(disk, "a:latest", good("t5"))
    link = into_hub_cache(disk / "hub", "q/r", "m.gguf", good("bert"))
    shared, own = put(disk / "hub/blobs/ef/efef", good("bert")), link.resolve()
    own.unlink()
    own.symlink_to(shared)
    passed = ("x/.git/lfs/objects/ab", "x/s-00002-of-00002.gguf.part", "x/j.gguf.part1of2")
    kept = ("x/a-partial-tune.gguf", "x/j.gguf", "x/old.gguf")
    for name in (
        *passed,
        *kept,
        "x/s-00001-of-00002.gguf",
        "x/old.gguf.part",
        "x/p.gguf.part1of2",
        "x/p.gguf.part2of2",
    ):
        put(disk / name, good("t5"))
    assert [name for _, name in names(disk)] == [
        "a:latest",
        "q/r/m.gguf",
        *(str(disk / name) for name in (*kept, "x/p.gguf", "x/s-00001-of-00002.gguf")),
    ]
    assert "must first be joined" in str(discover([str(disk)]).files[-2].error)


def test_what_cannot_be_read_is_told_and_stops_nothing(home, good, monkeypatch):
    put(home / ".lmstudio/settings.json", "{")
    closed = put(home / ".cache/gpt4all/closed/m.gguf", good("t5")).parent
    put(home / ".cache/gpt4all/open/m.gguf", good("t5"))
    put(home / ".lmstudio/models/m-00002-of-00002.gguf", good("t5"))
    put(home / ".ollama/models/manifests/registry.ollama.ai/library/bad/latest", "{")
    scandir = os.scandir

    def refusing(path):
        if os.fspath(path) == str(closed):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    found = discover([])
    assert [(file.name, bool(file.error)) for file in found.files] == [
        ("bad:latest", True),
        ("m-00001-of-00002.gguf", True),
        ("open/m.gguf", False),
    ]
    assert ["settings.json cannot be read" in found.problems[0], "closed: Permission" in found.problems[1]] == [
        True
    ] * 2
    assert "No such file" in discover(["no/such/folder"]).problems[0]


def test_a_model_beside_a_stale_download_keeps_a_scan_from_passing(cli, good, tmp_path):
    put(tmp_path / "m.gguf", good("t5"))
    (tmp_path / "m.gguf.aria2").touch()
    done = cli("scan", tmp_path)
    assert done.code == 2
    assert "it may not be whole yet" in done.out


def into_docker(store, tag, gguf, media_type="application/vnd.docker.ai.gguf.v3"):
    put(store / "blobs/sha256/ab", gguf)
    layers = [{"mediaType": media_type, "digest": "sha256:ab"}, {"mediaType": "license", "digest": "sha256:ef"}]
    put(store / "manifests/sha256/cd", json.dumps({"layers": layers}))
    put(store / "models.json", json.dumps({"models": [{"id": "sha256:cd", "tags": [tag]}]}))
    return store


def test_docker_model_runner_s_store_is_found_and_can_be_named(home, good, tmp_path):
    into_docker(home / ".docker/models", "docker.io/ai/smollm2:latest", good("gpt2"))
    assert names() == [("docker", "ai/smollm2:latest")]
    (file,) = discover([str(into_docker(tmp_path / "store", "hf.co/q/M-GGUF:Q4", good("gpt2")))]).files
    assert file.name == "hf.co/q/M-GGUF:Q4"
    assert file.repo == "q/M-GGUF"


def test_ramalama_s_store(home, good):
    model = home / ".local/share/ramalama/store/huggingface/q/M-GGUF"
    blob = put(model / "blobs/sha256-ab", good("gpt2"))
    put(model / "refs/latest.json", "{}")
    (model / "snapshots/sha256-cd").mkdir(parents=True)
    (model / "snapshots/sha256-cd/m.gguf").symlink_to(blob)
    assert names() == [("ramalama", "huggingface://q/M-GGUF/m.gguf")]


def test_a_store_that_ollama_s_unit_or_its_app_has_moved(home, good, tmp_path):
    into_ollama(tmp_path / "by unit", "a:8b", good("gpt2"))
    into_ollama(tmp_path / "by-app", "b:8b", good("llama"))
    unit = f'[Service]\nEnvironment="OLLAMA_HOST=::1" "OLLAMA_MODELS={tmp_path}/by unit"\n'
    put(home / "system units/ollama.service.d/override.conf", unit)
    (home / ".ollama").mkdir()
    with closing(sqlite3.connect(home / ".ollama/db.sqlite")) as database, database:
        database.execute("CREATE TABLE settings AS SELECT ? AS models", [str(tmp_path / "by-app")])
    assert sorted(names()) == [("ollama", "a:8b"), ("ollama", "b:8b")]


def test_jan_s_settings_may_have_comments(home, good, tmp_path):
    outside = put(tmp_path / "imported.gguf", good("gpt2"))
    put(home / ".local/share/Jan/data/llamacpp/models/M/model.yml", f"# Mine.\nmodel_path: {outside}  # Moved.\n")
    assert [file.path for file in discover([]).files] == [str(outside)]


def test_finding_one_of_ollama_s_models_reads_no_other_s_manifest(home, good, monkeypatch):
    for number in range(30):
        into_ollama(home / ".ollama/models", f"m{number}:8b", good("gpt2"))
    looked_at, name_of = [], ollama_store.name_of
    monkeypatch.setattr(ollama_store, "name_of", lambda *given: looked_at.append(given) or name_of(*given))
    assert ollama_store.find("ollama://m29:8b").file.exists()
    assert len(looked_at) == 1
