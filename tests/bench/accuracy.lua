-- Benchmarks of accuracy and repeatability.
local support = require "support"

local opt, parts, verdict, percent = support.opt, support.parts, support.verdict, support.percent

-- The workspace decides how far cuBLASLt splits a sum, and so its error. Both sides get 32 MiB.
function parts.errors()
  local rows = support.run("accuracy", "--size=512", "--k=256,4096,32768", "--no-repeatability")
  local peer = support.output_of(opt.python, opt.folder .. "errors.py", 256, 4096, 32768)
  local lines = { { "precision", "k", "rel_error", "PyTorch", "within 20%" } }
  for k, their_text, label in peer:gmatch "(%d+) (%S+) ([^\n]+)" do
    local ours = rows:filter({ label = label, k = tonumber(k) })[1].rel_error
    local theirs = tonumber(their_text)
    table.insert(lines, {
      label, k, ("%.2e"):format(ours), ("%.2e"):format(theirs),
      ("%s, %s"):format(percent(ours / theirs), verdict(math.abs(ours / theirs - 1) <= 0.2)),
    })
  end
  return lines
end

local TOKENS = "1,4,16,48,136,512,2048"

function parts.invariance()
  local layer = { "--type=bf16", "--m=4096", "--k=14336", "--transa=T" }
  local _, _, table_text = support.run("accuracy", "--batch-sizes=" .. TOKENS, table.unpack(layer))
  print(table_text)
  local by_default, unsplit = table_text:match "\n%d+ +bf16 +true +(%a+) +%a+ +%a+ +(%a+)"
  local rows, _, output = support.run("tune", "--invariant", "--n=" .. TOKENS, table.unpack(layer))
  print(output)
  local defaults, winners = rows:filter { tuned = "default" }, rows:filter { tuned = "winner" }
  local is_invariant = #winners:filter { batch_invariant = true } == #defaults
  local ratios = {}
  for index, winner in ipairs(winners) do
    ratios[index] = winner.time_us / defaults[index].time_us
  end
  return {
    { "the default is not batch invariant", verdict(by_default == "false") },
    { "reduction=none is", verdict(unsplit == "true") },
    { "the set of tune --invariant is", verdict(is_invariant) },
    { "its time against the default's", percent(support.geometric_mean(ratios)) },
  }
end
