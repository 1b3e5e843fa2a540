-- Search cuBLASLt's algorithms for some GEMMs, and save those that beat its own choice
local bb = require "blasbench"

local declared = bb.key_options "gemm"
declared.algo, declared.impl, declared.check = nil, nil, nil
declared.search = { 2, "seconds for each case" }
declared.code = { nil, "tune nothing, and print the winners in this record as C", kind = "string" }
local spec = bb.options(
  declared,
  "As in: blasbench tune --type bf16 --transa T --m 4096 --n 1,16 --k 14336 --out tuned.jsonl\n"
    .. "Then:  blasbench sweep ... --tuning tuned.jsonl, or blasbench tune --code tuned.jsonl"
)
if spec.code then
  io.write(bb.tuned_code(spec.code))
  return
end
local seconds = spec.search
if seconds <= 0 then
  error("--search must be a number of seconds above 0", 0)
end
spec.search, spec.routine = nil, "gemm"
if not (spec.cases or spec.size or spec.m or spec.n or spec.k) then
  bb.notice "no shape is given, so this is an example: a layer at 16 tokens"
  spec.m, spec.n, spec.k, spec.type, spec.transa =
    4096, 16, 14336, spec.type or "bf16", spec.transa or "T"
end
if bb.settings().dry_run then
  return bb.sweep(bb.merge(spec, { algo = "h1", device = bb.settings().device or 0 }))
elseif not bb.settings().device and bb.gpu_count() == 0 then
  bb.device(0) -- which says what is missing
end

local outcomes, defaults = bb.tune(spec, seconds), {}
for index, found in ipairs(outcomes) do
  defaults[index] = found.default
end
local summaries, lines, log_sum, timed, winners = bb.summaries(defaults), {}, 0, 0, 0
for index, found in ipairs(outcomes) do
  local default, wins = found.default, found.outcome == "winner"
  local chosen = wins and found.challenger or default
  local gain = default.time_us and chosen.time_us and default.time_us / chosen.time_us
  lines[index] = {
    label = default.label, case = summaries[index], trials = found.trials,
    ["default (us)"] = default.time_us,
    ["best other (us)"] = found.challenger and found.challenger.time_us,
    ["gain (%)"] = wins and gain and 100 * (gain - 1) or nil, verdict = found.outcome,
    winner = wins and chosen.algorithm or nil,
    reason = default.reason and ("the default is %s: %s"):format(default.status, default.reason),
  }
  winners = winners + (wins and 1 or 0)
  timed, log_sum = timed + (gain and 1 or 0), log_sum + math.log(gain or 1)
end

local saved = table.concat(bb.settings().out, " "):lower():find "%.jsonl"
local mean = timed > 0 and "; the geometric mean of the gains is %s%%" or ""
bb.report {
  title = "Tuning",
  verdict = ("%s in %s" .. mean):format(
    bb.counted(winners, "winner"),
    bb.counted(#lines, "case"),
    timed > 0 and bb.rounded(100 * (math.exp(log_sum / timed) - 1), 2)
  ),
  notes = { winners > 0 and not saved and "Nothing is saved without --out FILE.jsonl." or nil },
  tables = {
    {
      title = "Cases; in a tie, the default stays", rows = lines, urgent = true,
      fields = bb.range(
        "label,case,trials,default (us),best other (us),gain (%),verdict,winner,reason"
      ),
    },
  },
}
