-- A conjugate-gradient solver, timed and validated. Its scalars come back to Lua, so it is timed as
-- a loop. `reset` makes every timed solve start from x = 0.
local bb = require "blasbench"

local opt = bb.options { size = { { 128, 512 }, "the order of the matrix" } }
local STEPS = 30

---@param case table<string, any>
---@return table state
local function setup(case)
  local device, n = bb.device(case.device), case.size
  local A = device:buffer("f64", n * n):fill "uniform"
  for i = 0, n - 1 do
    A:set(1 + i * (n + 1), 4 * math.sqrt(n)) -- This diagonal makes A positive definite.
  end
  local b = device:buffer("f64", n):fill "normal"
  local x, r = device:buffer("f64", n), device:buffer("f64", n)
  local p, q = device:buffer("f64", n), device:buffer("f64", n)

  local state = { A = A, b = b, x = x }
  function state.reset()
    x:fill(0)
    r:copy(b)
    p:copy(b)
  end
  ---@param blas bb.Handle
  function state.run(blas)
    local rr = blas:ddot(n, r, 1, r, 1)
    for _ = 1, STEPS do
      blas:dsymv("L", n, 1, A, n, p, 1, 0, q, 1)
      local step = rr / blas:ddot(n, p, 1, q, 1)
      blas:daxpy(n, step, p, 1, x, 1)
      blas:daxpy(n, -step, q, 1, r, 1)
      local new_rr = blas:ddot(n, r, 1, r, 1)
      blas:dscal(n, new_rr / rr, p, 1)
      blas:daxpy(n, 1, r, 1, p, 1)
      rr = new_rr
    end
  end
  return state
end

return bb.sweep {
  routine = "script",
  label = "cg",
  size = opt.size,
  setup = setup,
  validate = function(row, state)
    local device, n = bb.device(row.device), row.size
    local product = device:buffer("f64", n)
    device:handle():dsymv("L", n, 1, state.A, n, state.x, 1, 0, product, 1)
    row.residual = select(2, product:difference(state.b))
    return row.residual < 1e-12, "A x is not b"
  end,
}
