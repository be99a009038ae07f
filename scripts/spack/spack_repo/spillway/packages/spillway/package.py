"""For Spack 1.0 and later. In a checkout:

    spack repo add scripts/spack/spack_repo/spillway
    spack install spillway
"""

from pathlib import Path

from spack_repo.builtin.build_systems.makefile import MakefilePackage

from spack.package import *


class Spillway(MakefilePackage):
    """A burst buffer for MPI-IO, which logs an unmodified program's writes on its nodes' disks."""

    # The checkout that holds this recipe.
    git = Path(__file__).resolve().parents[6].as_uri()

    version("main", branch="main")

    requires("platform=linux")

    depends_on("c", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("jansson")
    depends_on("libconfig")
    depends_on("libuv")
    depends_on("xxhash@0.8:")
    depends_on("mpi")

    @property
    def build_targets(self) -> "list[str]":
        return ["BUILD=build", f"MPICC={self.spec['mpi'].mpicc}"]

    @property
    def install_targets(self) -> "list[str]":
        return ["install", f"PREFIX={self.prefix}", *self.build_targets]

    def check(self) -> None:
        """`make test` installs system packages, which is not for a Spack build to do."""
        Executable("build/bin/spillway")("--version")

    def setup_run_environment(self, env: EnvironmentModifications) -> None:
        env.set("LIBSPILLWAY", join_path(self.prefix.lib, "libspillway.so"))
