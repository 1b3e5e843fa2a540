-- Two records, case by case: faster, slower, the same or unclear
local bb = require "blasbench"

local opt = bb.options {
  old = { nil, "the record to compare with", kind = "string", position = 1 },
  new = { nil, "the record to judge", kind = "string", position = 2 },
  threshold = { "3%", "by how much a time must change, beyond the noise, to count" },
  all = { false, "print the unchanged cases even if there are over 100 cases" },
}
if not opt.new then
  error("give two records, as in: blasbench compare old.jsonl new.jsonl", 0)
end
local threshold = bb.percent(opt.threshold, "--threshold")

-- The rows stay until the end, so the collector should spend its time on the newer objects.
collectgarbage "generational"
local old_rows, old_header = bb.load(opt.old, { compact = true })
local new_rows, new_header = bb.load(opt.new, { compact = true })

---The verdicts in the order of the report. Those that fail a comparison come first.
local VERDICTS = bb.range "broken,missing,slower,not ok,unclear,faster,mended,added,same,untimed"
local VERDICT_WORDS = { broken = "stopped being ok", same = "the same" }

local lines_of = {}
for _, verdict in ipairs(VERDICTS) do
  lines_of[verdict] = {}
end

---A row names its GPU only if that may differ from the one in its record's header.
---@param row table<string, any>
---@param header table<string, any>
---@return string
local function gpu_name(row, header)
  local source = row.card and row or header
  return ("%s %s"):format(source.card, source.uuid or "")
end

---@param pair bb.Pair
---@return string?
local function reason_of(pair)
  local old, new = pair.old or {}, pair.new or {}
  if new.reason then
    return ("%s: %s"):format(new.status, new.reason)
  elseif pair.verdict == "mended" then
    return ("was %s: %s"):format(old.status, old.reason)
  elseif pair.drift then
    return ("the clock moved by %+.1f%%"):format(100 * (pair.drift - 1))
  elseif pair.has_other_kernel then
    return "another kernel"
  elseif pair.ratio and old.algorithm ~= new.algorithm then
    return "another algorithm"
  end
  return nil
end

local lines, original_order, gpu_note_by_device, kernel_changes = {}, {}, {}, {}
local matched, timed, unchecked, with_other_process = 0, 0, 0, 0
local log_ratio_sum, new_failures, possibly_slower = 0, 0, 0
local has_graph_times = false
for index, pair in ipairs(bb.compare(old_rows, new_rows, threshold)) do
  local old, new = pair.old or {}, pair.new or {}
  local line = bb.case_of(pair.new or old)
  line.verdict = pair.verdict
  line.reason = reason_of(pair)
  line["old (us)"], line["new (us)"] = old.time_us, new.time_us
  line["old MHz"], line["new MHz"] = old.clock_mhz, new.clock_mhz
  if pair.ratio then
    line["change (%)"] = 100 * (pair.ratio - 1)
    line["noise (%)"] = 100 * pair.margin
    timed = timed + 1
    log_ratio_sum = log_ratio_sum + math.log(pair.ratio)
    if not (old.checked and new.checked) then
      unchecked = unchecked + 1
    end
    if (old.other_processes or 0) + (new.other_processes or 0) > 0 then
      with_other_process = with_other_process + 1
    end
    has_graph_times = has_graph_times or old.method == "graph" or new.method == "graph"
  end
  if new.status == "wrong" or new.status == "error" then
    new_failures = new_failures + 1
  elseif pair.verdict == "unclear" and (pair.ratio or 1) > 1 + threshold then
    possibly_slower = possibly_slower + 1
  end
  if pair.old and pair.new then
    matched = matched + 1
    if old.card or new.card then
      local old_gpu, new_gpu = gpu_name(old, old_header), gpu_name(new, new_header)
      local note
      if old_gpu ~= new_gpu then
        note = ("Differs in device %s: %s, then %s"):format(new.device, old_gpu, new_gpu)
      end
      gpu_note_by_device[tostring(new.device)] = note
    end
  end
  if pair.has_other_kernel then
    local kernels = { ["old kernel"] = old.kernel, ["new kernel"] = new.kernel }
    table.insert(kernel_changes, bb.merge(line, kernels))
  end
  lines[index] = line
  original_order[line] = index
  table.insert(lines_of[pair.verdict], line)
end

local case_axes = bb.axes(lines)
local fields = case_axes[1] and { table.unpack(case_axes) } or { "routine", "type" }
local kernel_fields = { table.unpack(fields) }
for _, name in ipairs { "change (%)", "verdict", "old kernel", "new kernel" } do
  table.insert(kernel_fields, name)
end
local measures = bb.range "old (us),new (us),change (%),noise (%),old MHz,new MHz,verdict,reason"
table.move(measures, 1, #measures, #fields + 1, fields)

-- Within a verdict, the largest change comes first. Cases that are the same keep their order.
local lines_by_change, changed = {}, {}
for _, verdict in ipairs(VERDICTS) do
  local group = lines_of[verdict]
  if verdict ~= "same" then
    table.sort(group, function(a, b)
      local change_a, change_b = math.abs(a["change (%)"] or 0), math.abs(b["change (%)"] or 0)
      if change_a ~= change_b then
        return change_a > change_b
      end
      return original_order[a] < original_order[b]
    end)
  end
  table.move(group, 1, #group, #lines_by_change + 1, lines_by_change)
  if verdict ~= "same" and verdict ~= "untimed" then
    table.move(group, 1, #group, #changed + 1, changed)
  end
end
lines = lines_by_change

-- A long comparison prints only the cases that changed. The files of --out have all of them.
local is_brief = #lines > 100 and #changed < #lines and not opt.all

local notes = {}
for _, note in pairs(gpu_note_by_device) do
  table.insert(notes, note)
end
table.sort(notes)
local _, differences = bb.compare_headers { old_header, new_header }
for _, difference in ipairs(differences) do
  local name, old_value, new_value = table.unpack(difference)
  if name ~= "started" and name ~= "command" then
    table.insert(notes, ("Differs in %s: %s, then %s"):format(name, old_value, new_value))
  end
end
if not notes[1] then
  table.insert(notes, "The device, the software and the environment are the same.")
end
for index, cases_left in ipairs { old_rows:cases_left(), new_rows:cases_left() } do
  if cases_left > 0 then
    local message = "The %s run was cut short, with %s left."
    local run_name = index == 1 and "old" or "new"
    table.insert(notes, message:format(run_name, bb.counted(cases_left, "case")))
  end
end
if kernel_changes[1] then
  table.insert(notes, ("The kernel changed in %s."):format(bb.counted(#kernel_changes, "case")))
end
if unchecked > 0 then
  table.insert(notes, ("Not checked in both runs: %d of the times."):format(unchecked))
end
if with_other_process > 0 then
  local message = "Taken beside another process on the GPU: %d of the times."
  table.insert(notes, message:format(with_other_process))
end
if timed > 0 then
  local message = "Geometric mean of %s, new over old: %s. The threshold is %s%%."
  local mean = bb.rounded(math.exp(log_ratio_sum / timed), 4)
  local percent = opt.threshold:gsub("%%", "")
  table.insert(notes, message:format(bb.counted(timed, "time"), mean, percent))
end

local counts = {}
for _, verdict in ipairs(VERDICTS) do
  if lines_of[verdict][1] then
    table.insert(counts, #lines_of[verdict] .. " " .. (VERDICT_WORDS[verdict] or verdict))
  end
end
local regressions = #lines_of.broken + #lines_of.missing + #lines_of.slower
local passed = matched > 0 and regressions == 0 ---@type boolean?
local outcome = "Regression"
if matched == 0 then
  outcome = "No case matched"
elseif passed then
  outcome = "No regression"
end
local verdict = outcome .. (counts[1] and ": " or "") .. table.concat(counts, ", ")

-- These do not change the exit status, but the verdict must not reassure.
local doubts = {}
if new_failures > 0 then
  local message = "The new run is wrong or has failed in %s; mend that before you trust its times."
  table.insert(doubts, message:format(bb.counted(new_failures, "case")))
end
if possibly_slower > 0 then
  local message = "It may be slower in %s; measure both runs again, with a larger --budget."
  table.insert(doubts, message:format(bb.counted(possibly_slower, "unclear case")))
end
if has_graph_times and (old_header.version == "0.1.0") ~= (new_header.version == "0.1.0") then
  table.insert(notes, "Version 0.1.0 aligned operands differently, and left a graph's launch of "
    .. "about 2 us in each sample. That alone may explain a change, or hide one.")
  table.insert(doubts, "The runs were timed differently; measure both with the same version.")
end
if passed and doubts[1] then
  passed = nil
  verdict = ("Not certain: %s. %s"):format(table.concat(counts, ", "), table.concat(doubts, " "))
end

local charts = {}
if timed > 0 and bb.settings().out[1] then
  charts[1] = bb.chart(lines, {
    kind = "points", title = "Change in time; above 0 is slower",
    x = "old (us)", y = "change (%)", series = "verdict", hover = case_axes, log_x = true,
    levels = { slower = 100 * threshold, faster = 100 / (1 + threshold) - 100 },
  })
end

bb.report {
  title = "Comparison",
  verdict = verdict,
  passed = passed,
  notes = notes,
  records = {
    { name = opt.old, header = old_header, rows = {} },
    { name = opt.new, header = new_header, rows = {} },
  },
  charts = charts,
  tables = {
    {
      title = "Cases that are not the same", rows = #changed < #lines and changed or {},
      fields = fields, urgent = true, files_only = not is_brief,
    },
    {
      title = "Cases whose kernel changed", rows = kernel_changes, fields = kernel_fields,
      files_only = #kernel_changes > 100 and not opt.all,
    },
    { title = "Cases", rows = lines, fields = fields, files_only = is_brief },
  },
}
