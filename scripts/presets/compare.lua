-- Two records, case by case: faster, slower, the same or unclear
local bb = require "blasbench"

local opt = bb.options {
  old = { nil, "the record to compare with", kind = "string", position = 1 },
  new = { nil, "the record to judge", kind = "string", position = 2 },
  threshold = { "3%", "by how much a time must change, beyond the noise, to count" },
  all = { false, "also print the cases that are the same, of more than 100" },
}
if not opt.new then
  error("give two records, as in: blasbench compare old.jsonl new.jsonl", 0)
end
local threshold = bb.percent(opt.threshold, "--threshold")
local old_rows, old_header = bb.load(opt.old)
local new_rows, new_header = bb.load(opt.new)

---@param row table<string, any>
---@param header table<string, any>
---@return string
local function card_of(row, header)
  local own = row.card and row or header
  return ("%s %s"):format(own.card, own.uuid or "")
end

---What fails a comparison comes first.
local VERDICTS = bb.range "broken,missing,slower,not ok,unclear,faster,mended,added,same,untimed"
local WORDS = { broken = "stopped being ok", same = "the same" }

local lines, rank, count, swapped = {}, {}, {}, {}
local matched, timed, log_sum, unchecked, shared = 0, 0, 0, 0, 0
for index, verdict in ipairs(VERDICTS) do
  rank[verdict], count[verdict] = index, 0
end
for index, pair in ipairs(bb.compare(old_rows, new_rows, threshold)) do
  local old, new = pair.old or {}, pair.new or {}
  local line = bb.case_of(pair.new or old)
  line.verdict, line["old (us)"], line["new (us)"] = pair.verdict, old.time_us, new.time_us
  line["old MHz"], line["new MHz"] = old.clock_mhz, new.clock_mhz
  local failed = new.reason and new or pair.verdict == "mended" and old
  local tense = failed == old and "was " or ""
  line.reason = failed and ("%s%s: %s"):format(tense, failed.status, failed.reason)
    or pair.drift and ("the clock moved by %+.1f%%"):format(100 * (pair.drift - 1))
    or pair.ratio and old.algorithm ~= new.algorithm and "another algorithm"
    or nil
  if pair.ratio then
    line["change (%)"], line["noise (%)"] = 100 * (pair.ratio - 1), 100 * pair.margin
    timed, log_sum = timed + 1, log_sum + math.log(pair.ratio)
    unchecked = unchecked + (old.checked and new.checked and 0 or 1)
    shared = shared + ((old.other_processes or 0) + (new.other_processes or 0) > 0 and 1 or 0)
  end
  if pair.old and pair.new and (old.card or new.card) then
    local was, is = card_of(old, old_header), card_of(new, new_header)
    swapped[tostring(new.device)] = was ~= is
      and ("Differs in device %s: %s, then %s"):format(new.device, was, is)
  end
  matched = matched + (pair.old and pair.new and 1 or 0)
  lines[index], rank[line], count[pair.verdict] = line, index, count[pair.verdict] + 1
end

local fields = bb.axes(lines)
local measures = bb.range "old (us),new (us),change (%),noise (%),old MHz,new MHz,verdict,reason"
fields = fields[1] and fields or { "routine", "type" }
table.move(measures, 1, #measures, #fields + 1, fields)
table.sort(lines, function(a, b)
  local first, second = math.abs(a["change (%)"] or 0), math.abs(b["change (%)"] or 0)
  if a.verdict ~= b.verdict then
    return rank[a.verdict] < rank[b.verdict]
  end
  return a.verdict ~= "same" and first > second
    or (a.verdict == "same" or first == second) and rank[a] < rank[b]
end)
local changed = {}
for _, line in ipairs(lines) do
  changed[#changed + 1] = rank[line.verdict] < rank.same and line or nil
end

local is_brief = #lines > 100 and #changed < #lines and not opt.all

local notes, counts = {}, {}
for _, note in pairs(swapped) do
  notes[#notes + 1] = note or nil
end
table.sort(notes)
for _, fact in ipairs(select(2, bb.compare_headers { old_header, new_header })) do
  if fact[1] ~= "started" and fact[1] ~= "command" then
    notes[#notes + 1] = ("Differs in %s: %s, then %s"):format(table.unpack(fact))
  end
end
notes[1] = notes[1] or "The card, the software and the environment are the same."
for index, left in ipairs { old_rows:cases_left(), new_rows:cases_left() } do
  local message = "The %s run was cut short, with %s left."
  notes[#notes + 1] = left > 0
      and message:format(index == 1 and "old" or "new", bb.counted(left, "case"))
    or nil
end
if unchecked > 0 then
  notes[#notes + 1] = ("Not checked in both runs: %d of the times."):format(unchecked)
end
if shared > 0 then
  notes[#notes + 1] = ("Taken beside another process on the card: %d of the times."):format(shared)
end
if timed > 0 then
  local mean = "Geometric mean of %s, new over old: %s. The threshold is %s%%."
  local percent = opt.threshold:gsub("%%", "")
  notes[#notes + 1] =
    mean:format(bb.counted(timed, "time"), bb.rounded(math.exp(log_sum / timed), 4), percent)
end
for _, verdict in ipairs(VERDICTS) do
  counts[#counts + 1] = count[verdict] > 0 and count[verdict] .. " " .. (WORDS[verdict] or verdict)
    or nil
end
local passed = matched > 0 and count.broken + count.missing + count.slower == 0
local outcome = passed and "No regression" or matched == 0 and "No case matched" or "Regression"

bb.report {
  title = "Comparison",
  verdict = outcome .. (counts[1] and ": " or "") .. table.concat(counts, ", "),
  passed = passed,
  notes = notes,
  records = {
    { name = opt.old, header = old_header, rows = {} },
    { name = opt.new, header = new_header, rows = {} },
  },
  charts = {
    timed > 0 and bb.settings().out[1] and bb.chart(lines, {
      kind = "points", title = "Change in time; above 0 is slower",
      x = "old (us)", y = "change (%)", series = "verdict", log_x = true,
      levels = { slower = 100 * threshold, faster = 100 / (1 + threshold) - 100 },
    }) or nil,
  },
  tables = {
    {
      title = "Cases that are not the same", rows = #changed < #lines and changed or {},
      fields = fields, urgent = true, files_only = not is_brief,
    },
    { title = "Cases", rows = lines, fields = fields, files_only = is_brief },
  },
}
