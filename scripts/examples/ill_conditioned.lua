-- A triangular solve with an ill-conditioned matrix from a file. The residual stays at the size of
-- the type's rounding, while the solution loses many digits.
local bb = require "blasbench"

-- This file has the Cholesky factor of the Hilbert matrix of order 10, as NumPy saved it.
local default_file = arg[0]:gsub("[^/]*$", "hilbert.npy", 1)
local opt = bb.options { matrix = { default_file, "a .npy file with a lower triangular matrix" } }

local device = bb.device()
local blas = device:handle()
local L, shape = device:load(opt.matrix, "f64")
local n = shape[1]
local solution = device:buffer("f64", n):fill(1)

---@param x bb.Buffer
---@return bb.Buffer
local function times_L(x)
  local product = x:convert "f64"
  blas:dtrmv("L", "N", "N", n, L, n, product, 1)
  return product
end

return bb.sweep {
  routine = "trsv",
  type = { "f32", "f64" },
  data = { A = opt.matrix, x = times_L(solution) },
  validate = function(row, operands)
    row.solution_error = select(2, operands.x:difference(solution))
    row.residual = select(2, times_L(operands.x):difference(operands.before.x))
    return row.residual < (row.type == "f32" and 1e-6 or 1e-14), "L x is not b"
  end,
}
