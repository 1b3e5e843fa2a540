-- What would make one GEMM faster: padding, another layout, more workspace, another algorithm
local bb = require "blasbench"

local declared = bb.key_options "gemm"
declared.tune = { 1, "seconds of tuning; 0 for none" }
local spec =
  bb.options(declared, "As in: blasbench advise --type bf16 --m 50257 --n 4096 --k 768 --transa T")
local seconds, settings = spec.tune, bb.settings()
if settings.no_check or (settings.device or {})[2] or (settings.seed or {})[2] then
  error("advice takes one --device and one --seed, and no --no-check", 0)
end
spec.tune, spec.routine = nil, "gemm"
if not (spec.cases or spec.size or spec.m or spec.n or spec.k) then
  bb.notice "no shape is given, so this is an example: a head of 50257 words"
  local on_cpu = bb.default_device() == "cpu"
  spec.m, spec.n, spec.k = 50257, on_cpu and 16 or 4096, on_cpu and 64 or 768
  spec.type, spec.transa = spec.type or (on_cpu and "f32" or "bf16"), spec.transa or "T"
end

local rows = bb.sweep(spec):sort(function(a, b)
  return (a.count or 1) * (a.time_us or 0) > (b.count or 1) * (b.time_us or 0)
end)
print(rows)
if rows[1] and rows[1].time_us then
  print()
  bb.report(bb.merge(bb.advise(rows, { tune = seconds }), { title = "Advice" }))
end
