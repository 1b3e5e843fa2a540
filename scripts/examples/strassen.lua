-- The first level of Strassen's algorithm, which needs seven products of half the size in place of
-- eight, against the library's dgemm. Both get the same operands, check and clock.
local bb = require "blasbench"

local opt = bb.options { size = { { 256, 1024 }, "m, n and k, which must be even" } }

---Each product multiplies a sum of quarters of A by a sum of quarters of B, and is added to
---quarters of C. Quarters are numbered down the columns, and a minus sign subtracts that quarter.
local PRODUCTS = {
  { A = { 1, 4 }, B = { 1, 4 }, C = { 1, 4 } },
  { A = { 2, 4 }, B = { 1 }, C = { 2, -4 } },
  { A = { 1 }, B = { 3, -4 }, C = { 3, 4 } },
  { A = { 4 }, B = { 2, -1 }, C = { 1, 2 } },
  { A = { 1, 3 }, B = { 4 }, C = { -1, 3 } },
  { A = { 2, -1 }, B = { 1, 3 }, C = { 4 } },
  { A = { 3, -4 }, B = { 2, 4 }, C = { 1 } },
}

---Adds alpha X to Y, for square matrices. CBLAS has no geam, so the CPU adds column by column.
---@param blas bb.Handle
---@param n integer
---@param alpha number
---@param X bb.Buffer
---@param ldx integer
---@param Y bb.Buffer
---@param ldy integer
local function add(blas, n, alpha, X, ldx, Y, ldy)
  if X.device ~= "cpu" then
    blas:dgeam("N", "N", n, n, alpha, X, ldx, 1, Y, ldy, Y, ldy)
    return
  end
  for column = 0, n - 1 do
    blas:daxpy(n, alpha, X:view(column * ldx), 1, Y:view(column * ldy), 1)
  end
end

local strassen = bb.impl {
  name = "strassen",
  supports = function(case)
    return case.size % 2 == 0, "the size must be even"
  end,
  setup = function(case)
    local device, length = bb.device(case.device), case.size * case.size // 4
    local function new() return device:buffer("f64", length) end
    return { A = new(), B = new(), C = new() }
  end,
  run = function(blas, call, work)
    local n, half = call.n, call.n // 2
    local starts = { 0, half, half * n, half * n + half }
    call.C:fill(0)
    for _, product in ipairs(PRODUCTS) do
      for _, name in ipairs { "A", "B" } do
        work[name]:fill(0)
        for _, quarter in ipairs(product[name]) do
          local from = call[name]:view(starts[math.abs(quarter)])
          add(blas, half, quarter > 0 and 1 or -1, from, n, work[name], half)
        end
      end
      blas:dgemm("N", "N", half, half, half, 1, work.A, half, work.B, half, 0, work.C, half)
      for _, quarter in ipairs(product.C) do
        local to = call.C:view(starts[math.abs(quarter)])
        add(blas, half, quarter > 0 and 1 or -1, work.C, half, to, n)
      end
    end
  end,
}

local library = bb.default_device() == "cpu" and "cblas" or "cublas"
local results = bb.sweep { routine = "dgemm", size = opt.size, impl = { library, strassen } }
return results:speedup { impl = library }
