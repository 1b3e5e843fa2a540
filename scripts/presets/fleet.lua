-- The cards that are slow, faulty or missing among many records
local bb = require "blasbench"

local opt = bb.options({
  records = { nil, kind = "words" },
  threshold = { "3%", "how far a rate may be under the median of the card's model" },
  expect = { nil, "how many cards there should be", kind = "number" },
}, "As in: blasbench fleet results/*.jsonl --expect 512")
local threshold = bb.percent(opt.threshold, "--threshold")
if not opt.records[1] then
  error("give one or more records, as in: blasbench fleet results/*.jsonl", 0)
elseif opt.expect and not (math.type(opt.expect) == "integer" and opt.expect > 0) then
  error("--expect must be a whole number of cards, 1 or more", 0)
end

-- A node that died may have left a file that is empty. That must not hide the other cards.
local unread, ranks, tasks, place = {}, {}, 0, 0
local cards = bb.gpu_health(function()
  while opt.records[place + 1] do
    place = place + 1
    local ok, rows, header = pcall(bb.load, opt.records[place])
    if ok then
      ranks[header.rank or 0], tasks = true, math.max(tasks, math.tointeger(header.tasks) or 1)
      return { header = header, rows = rows }
    end
    unread[#unread + 1] = { reason = tostring(rows) }
  end
  return nil
end)
if not cards[1] then
  error(unread[1].reason, 0)
end

local medians, of_model, on_host, hosts = bb.median_rates(cards), {}, {}, {}
for _, card in ipairs(cards) do
  local model, host = card.model or "", tostring(card.host)
  hosts[#hosts + 1] = not on_host[host] and host or nil
  of_model[model], on_host[host] = (of_model[model] or 0) + 1, (on_host[host] or 0) + 1
end

---A shard has cases of its own. Any other card should have those that most of its model have.
---@param card bb.GpuHealth
---@return table<string, any>
local function judge(card)
  local slow, lacking, least = {}, nil, nil
  for _, median in ipairs(medians[card.model] or {}) do
    local own = card.rates[median.id]
    local share = own and median.rates[2] and 100 * own.rate / median.rate
    least = share and math.min(least or share, share) or least
    if share and share < 100 * (1 - threshold) then
      slow[#slow + 1] = ("%s at %s%%"):format(median.name, bb.rounded(share, 3))
    elseif not own and not card.header.shard and 2 * #median.rates > of_model[card.model] then
      lacking = lacking or ("no result in " .. median.name)
    end
  end
  local faults = { card.faults[1] == nil and lacking or nil }
  table.move(card.faults, 1, #card.faults, #faults + 1, faults)
  local more = #slow > 4 and (", and %d more"):format(#slow - 4) or ""
  faults[#faults + 1] = slow[1]
    and "under the median: " .. table.concat(slow, ", ", 1, math.min(#slow, 4)) .. more
  return {
    host = card.host, device = card.device, uuid = card.uuid, card = card.model,
    ["least of median (%)"] = least, temperature_c = card.temperature_c,
    verdict = faults[1] and "FAIL" or "pass", reason = faults[1] and table.concat(faults, "; "),
  }
end

local lines, failed, repeated, compared = {}, {}, 0, {}
for index, card in ipairs(cards) do
  lines[index] = judge(card)
  failed[#failed + 1] = lines[index].reason and lines[index]
  repeated = repeated + (card.records > 1 and 1 or 0)
  if lines[index]["least of median (%)"] then
    compared[#compared + 1] = bb.merge(lines[index], { ["card, as read"] = index })
  end
end

local models, notes = {}, {}
for _, card in ipairs(cards) do
  local model = card.model
  for _, median in ipairs(not models[model or ""] and medians[model] or {}) do
    local unit = ({ gflops = "GFLOP/s", gbps = "GB/s", calls = "calls/s" })[median.field]
    models[#models + 1] =
      { card = model, case = median.name, cards = #median.rates, median = median.rate, unit = unit }
  end
  models[model or ""] = true
end
if #compared < #cards then
  local note = "The rates of %s are not judged, since no other of the model ran the same cases."
  notes[#notes + 1] = note:format(bb.counted(#cards - #compared, "card"))
end
notes[#notes + 1] = repeated > 0
    and ("Found in several records, and counted once with all rows: %s."):format(
      bb.counted(repeated, "card")
    )
  or nil

---@param words string
---@param list string[]
local function name_some(words, list)
  local more = #list > 20 and (", and %d more"):format(#list - 20) or ""
  notes[#notes + 1] = list[1] and words .. table.concat(list, ", ", 1, math.min(#list, 20)) .. more
end

local missing = math.max((opt.expect or 0) - #cards, 0)
if missing > 0 then
  local fullest, short, silent = 0, {}, {}
  for _, host in ipairs(hosts) do
    fullest = math.max(fullest, on_host[host])
  end
  for _, host in ipairs(hosts) do
    short[#short + 1] = on_host[host] < fullest and ("%s (%d)"):format(host, on_host[host]) or nil
  end
  for rank = 0, math.min(tasks, 1000000) - 1 do
    silent[#silent + 1] = not ranks[rank] and tostring(rank) or nil
  end
  name_some(("Hosts with fewer than %d cards: "):format(fullest), short)
  name_some("Ranks with no record: ", silent)
elseif opt.expect and #cards > opt.expect then
  notes[#notes + 1] = ("There are more cards than the %d that were expected."):format(opt.expect)
end

local verdict = ("%s on %s: "):format(bb.counted(#cards, "card"), bb.counted(#hosts, "host"))
  .. (failed[1] and #failed .. " failed" or "none failed")
  .. (opt.expect and (", %d of %d missing"):format(missing, opt.expect) or "")
  .. (unread[1] and (", %s not read"):format(bb.counted(#unread, "file")) or "")
local fields = bb.range "host,device,uuid,card,verdict,least of median (%),temperature_c,reason"
bb.report {
  title = "Fleet",
  verdict = verdict,
  passed = #failed + missing + #unread == 0,
  notes = notes,
  charts = {
    compared[1] and bb.settings().out[1] and bb.chart(compared, {
      kind = "points", title = "Each card's lowest rate, against the median of its model",
      x = "card, as read", y = "least of median (%)", series = "verdict", log_x = false,
      hover = { "host", "device", "uuid" }, levels = { threshold = 100 * (1 - threshold) },
    }) or nil,
  },
  tables = {
    { title = "Cards that failed", rows = failed, fields = fields, urgent = true },
    { title = "Files that were not read", rows = unread, fields = { "reason" } },
    {
      title = "Medians", rows = models, fields = bb.range "card,case,cards,median,unit",
      files_only = #models > 50,
    },
    { title = "All cards", rows = lines, fields = fields, files_only = true },
  },
}
