-- Times two layers at several token counts. `cases` keeps m and k together; `vars` adds an axis.
local bb = require "blasbench"

return bb.sweep {
  routine = "gemm",
  transa = "T",
  vars = { tokens = { 1, 16, 256 } },
  cases = {
    { label = "up", m = 3072, k = 768 },
    { label = "down", m = 768, k = 3072 },
  },
  n = function(case)
    return case.tokens
  end,
}
