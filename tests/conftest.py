import gc
import os
from pathlib import Path

import hypothesis
import jax
import pytest
from jax.experimental.compilation_cache import compilation_cache

from gibbszero.hardware import compiling

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None
)
hypothesis.settings.load_profile("seeded")
# No client looks for credentials, reports anything, or leaves this machine.
OFFLINE = {
    "AWS_SKIP_SIGNATURE": "true",
    "AWS_ENDPOINT": "http://127.0.0.1:9",
    "AWS_ALLOW_HTTP": "true",
    "AWS_EC2_METADATA_DISABLED": "true",
    "GOOGLE_SKIP_SIGNATURE": "true",
    "GOOGLE_BASE_URL": "http://127.0.0.1:9",
    "WANDB_MODE": "offline",
    "WANDB_ERROR_REPORTING": "false",
    "WANDB_BASE_URL": "http://127.0.0.1:9",
}
# An XLA that does not know a flag aborts, so the later ones are given only to the release that was tried.
QUICK_COMPILING = ["--xla_backend_optimization_level=0"]
if jax.__version_info__[:2] == (0, 10):
    QUICK_COMPILING += [
        "--xla_cpu_use_fusion_emitters=false",
        "--xla_llvm_disable_expensive_passes=true",
        "--xla_cpu_parallel_codegen_split_count=1",
    ]


def pytest_configure(config):
    """Tests leave an accelerator to the job that may be on it, unless JAX_PLATFORMS says otherwise.

    Those in CI spend their time compiling, so they skip the CPU code optimiser. `make test-slow` keeps it.
    """
    jax.config.update("jax_platforms", os.environ.setdefault("JAX_PLATFORMS", "cpu"))
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    os.environ.update(OFFLINE)
    gc.set_threshold(100_000, 50, 100)  # Tracing makes many objects, and frequent collections cost a seventh.
    if config.option.markexpr not in ("slow", "slow or ci"):
        os.environ["XLA_FLAGS"] = " ".join([os.environ.get("XLA_FLAGS", ""), *QUICK_COMPILING])


@pytest.fixture(scope="session", autouse=True)
def shared_compilations(tmp_path_factory):
    """The workers, and the processes that they start, compile each program once between them."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "compiled"
    for name, value in {
        "jax_compilation_cache_dir": str(folder),
        "jax_persistent_cache_min_compile_time_secs": 0,
    }.items():
        os.environ[name.upper()] = str(value)
        jax.config.update(name, value)
    compilation_cache.reset_cache()
    os.environ["XDG_CACHE_HOME"] = str(folder.with_name("cache"))


@pytest.fixture(scope="module", autouse=True)
def room_for_programs():
    compiling.make_room()


@pytest.fixture(scope="session")
def outside_data():
    """Published games and solved positions, which are not ours to ship."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("no ../shared/data beside the checkout")
    return folder
