-- Any routine, with every key as an option that takes a list or a range
local bb = require "blasbench"

local declared = bb.key_options()
declared.tuning = { nil, "a record of tune, whose algorithms to use", kind = "string" }
declared.routines = { nil, "the same as --routine (default: gemm)", position = 1 }

local spec = bb.options(declared)
if spec.routine and spec.routines then
  error("the routine is given twice; for several, write a list such as gemm,gemv", 0)
end
spec.routine, spec.routines = spec.routine or spec.routines or "gemm", nil
spec.cases = spec.cases and bb.read_cases(spec.cases)
for _, key in ipairs(spec.cases and bb.keys or {}) do
  local unused = spec[key.name] ~= nil and key.name ~= "routine"
  for _, case in ipairs(spec.cases) do
    local is_sized = key.name == "size" and case.m and case.n and case.k
    unused = unused and (case[key.name] ~= nil or is_sized)
  end
  if unused then
    error(("every line of --cases has its own %s, so leave that option out"):format(key.name), 0)
  end
end
if not (spec.cases or spec.size or spec.m or spec.n or spec.k) then
  spec.size = bb.range "128:1024:x2"
end

return bb.sweep(spec)
