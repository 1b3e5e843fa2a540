-- From the top of the tree: luarocks --lua-version 5.4 make bindings/blasbench-dev-1.rockspec
rockspec_format = "3.0"
package = "blasbench"
version = "dev-1"
source = { url = "file://." }
description = { summary = "Checked benchmarks of cuBLAS and CBLAS" }
supported_platforms = { "linux" }
dependencies = { "lua ~> 5.4" }
build = {
  type = "make",
  build_pass = false,
  install_target = "install-rock",
  install_variables = { BINDIR = "$(BINDIR)", MODULEDIR = "$(LIBDIR)" },
}
