"""Pin a CUDA toolchain once, and build with it under Nix, Bazel or neither."""
