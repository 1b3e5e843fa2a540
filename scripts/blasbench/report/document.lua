-- What a report says, and in which order. Each view lays the same document out in its own way.
local axes = require "blasbench.rows.axes"
local cards = require "blasbench.rows.gpu_health"
local facts = require "blasbench.report.environment"
local list = require "blasbench.rows.list"
local report = require "blasbench.report.table"
local text = require "blasbench.util.text"
local values = require "blasbench.util.values"

---@class bb.Table
---@field title string
---@field rows table<string, any>[]
---@field fields string[] one that no row has is left out
---@field urgent? boolean it comes before the charts, however long it is
---@field files_only? boolean keeps it off the terminal

---@class bb.Report
---@field title? string
---@field verdict? string
---@field passed? boolean false makes the exit status 1
---@field notes? string[]
---@field tables? bb.Table[]
---@field charts? bb.Chart[] in place of those that suit the rows
---@field records? bb.RecordFile[] in place of the run's own

---A part of a document. It has a title, and one or more of the rest.
---@class bb.Section
---@field title string
---@field facts? string[][] names and values
---@field caption? string[] what all the table's rows have in common
---@field lines? string[][] a table, with its headings first
---@field numeric? boolean[] by column
---@field charts? fun(): bb.Chart[], string? and a note on them
---@field alarming? boolean

---@class bb.Document
---@field title string
---@field subtitle string
---@field verdict string
---@field passed? boolean
---@field notes string[]
---@field sections bb.Section[]
---@field rows table<string, any>[] its data: the results, or else its last table's
---@field leading string[] the fields of those that come first
---@field charts fun(): bb.Chart[], string?

local document = {}

---@param spec bb.Table
---@return bb.Section
function document.table_section(spec)
  local wanted = {}
  for _, name in ipairs(spec.fields) do
    local present = axes.varies(spec.rows, name) or spec.rows[1][name] ~= nil
    wanted[#wanted + 1] = present and name or nil
  end
  local lines, numeric = report.cells(spec.rows, wanted)
  return { title = text.printable(spec.title), lines = lines, numeric = numeric }
end

---The rows of several records say where they are from.
---@param records bb.RecordFile[]
---@return bb.Row[]
local function rows_of(records)
  local rows = {}
  for _, part in ipairs(records) do
    for _, row in ipairs(part.rows) do
      if records[2] then
        local own = row.device == part.header.device and part.header or {}
        row = values.merge({ card = own.card, uuid = own.uuid, record = part.name }, row)
      end
      rows[#rows + 1] = row
    end
  end
  return rows
end

local OUTCOMES = {
  { "wrong", "wrong" },
  { "error", "with an error" },
  { "ok", "checked and right" },
  { "unchecked", "not checked" },
  { "unsupported", "unsupported" },
  { "planned", "only planned" },
}

---@param rows bb.Row[]
---@return string
---@return boolean? passed nil if no row says either way
local function verdict_on(rows)
  local count, words = {}, {}
  for _, row in ipairs(rows) do
    local outcome = row.status == "ok" and not row.checked and "unchecked" or row.status
    count[outcome] = (count[outcome] or 0) + 1
  end
  for _, outcome in ipairs(OUTCOMES) do
    words[#words + 1] = count[outcome[1]] and ("%d %s"):format(count[outcome[1]], outcome[2])
  end
  local passed = count.ok and not count.unchecked or nil
  if count.wrong or count.error then
    passed = false
  end
  local outcomes = table.concat(words, ", "):gsub("^" .. #rows .. " ", #rows > 1 and "all " or "")
  return text.counted(#rows, "case") .. (words[1] and ": " or "") .. outcomes, passed
end

---What keeps a run whose rows are right from being a success.
---@param records bb.RecordFile[]
---@param cut_short? string
---@return string[]
local function reservations(records, cut_short)
  local found, left, shards = {}, 0, nil
  for _, part in ipairs(records) do
    for _, row in ipairs(part.rows) do
      cards.alarms(row, function(kind, words)
        found[#found + 1], found[kind] = not found[kind] and words or nil, true
      end)
    end
    left = left + list.cases_left(part.rows)
    shards = shards or tonumber(tostring(part.header.shard):match "/(%d+)$" or "")
  end
  cut_short = left > 0 and text.counted(left, "more case") .. " did not run" or cut_short
  found[#found + 1] = cut_short and "the run is incomplete, since " .. cut_short
  if shards and shards > #records then
    found[#found + 1] = ("this is %d of %d shards"):format(#records, shards)
  end
  return found
end

---@param rows bb.Row[]
---@param title string
---@param wanted table<string, boolean> the statuses, if not all
---@return bb.Section?
local function results_section(rows, title, wanted)
  local kept = {}
  for _, row in ipairs(rows) do
    kept[#kept + 1] = (not next(wanted) or wanted[row.status]) and row or nil
  end
  if not kept[1] then
    return nil
  end
  local once, columns = report.layout(kept)
  -- In a wide table, the last columns are out of sight.
  for index, name in ipairs(columns) do
    if name == "status" then
      table.insert(columns, 1, table.remove(columns, index))
    end
  end
  for _, name in ipairs { "uuid", "card" } do
    if axes.varies(rows, name) and (name == "card" or next(wanted)) then
      table.insert(columns, 2, name)
    end
  end
  local section = document.table_section { title = title, rows = kept, fields = columns }
  section.caption, section.alarming = once, next(wanted) ~= nil
  return section
end

---@param records bb.RecordFile[]
---@return bb.Section?
---@return string subtitle
---@return string? source for a chart
local function setting_section(records)
  local headers, names = {}, { "" }
  for index, part in ipairs(records) do
    headers[index], names[index + 1] = part.header, text.printable(part.name or tostring(index))
  end
  local common, differing = facts.of(headers)
  local section, known, said = { title = "What ran, and on what", facts = common }, {}, {}
  for _, fact in ipairs(common) do
    known[fact[1]] = fact[1] == "started" and fact[2]:match "^[^T]*" or fact[2]
  end
  for _, name in ipairs { "card", "library", "host", "started" } do
    said[#said + 1] = known[name]
  end
  if differing[1] then
    names[1], section.lines, section.numeric = "record", {}, {}
    for column, name in ipairs(names) do
      section.lines[column] = { name }
      for index, line in ipairs(differing) do
        section.lines[column][index + 1] = line[column]
      end
    end
  end
  local source = known.card
    and known.library
    and known.card .. ", " .. known.library:match "^%S* ?%S*"
  return records[1] and section, table.concat(said, " \u{B7} "), source
end

---A long table would push the charts out of sight.
---@param spec bb.Table
---@return boolean
local function leads(spec)
  return spec.urgent or #spec.rows <= 20
end

---@param spec bb.Report
---@param own bb.RecordFile[] the run's
---@param cut_short? string why that did not reach its end
---@return bb.Document
function document.new(spec, own, cut_short)
  local records = spec.records or own
  local rows, tables = rows_of(records), spec.tables or {}
  local setting, subtitle, source = setting_section(records)
  local verdict, passed = verdict_on(rows)
  local doubts = table.concat(reservations(records, cut_short), "; ")
  if doubts ~= "" then
    verdict, passed = verdict .. "; but " .. doubts, false
  end
  local self = {
    title = text.printable(spec.title or "Benchmark report"),
    subtitle = subtitle,
    verdict = text.printable(spec.verdict or verdict),
    notes = {},
    sections = {},
    rows = rows[1] and rows or tables[1] and tables[#tables].rows or {},
    leading = not rows[1] and tables[1] and tables[#tables].fields or {},
    charts = function()
      if spec.charts then
        return spec.charts
      end
      local limit = records[1] and not records[2] and records[1].header.power_limit_w
      local one_card = not axes.varies(rows, "card") and source or nil
      return require("blasbench.chart.auto").charts(rows, one_card, tonumber(limit or ""))
    end,
  }
  if spec.verdict then
    passed = spec.passed
  end
  self.passed = passed
  for index, note in ipairs(spec.notes or {}) do
    self.notes[index] = text.printable(note)
  end
  ---@param section bb.Section?
  local function add(section)
    self.sections[#self.sections + 1] = section
  end
  add(results_section(rows, "Failures", { wrong = true, error = true }))
  for _, each in ipairs(tables) do
    add(each.rows[1] and leads(each) and document.table_section(each) or nil)
  end
  add(setting)
  add { title = "Charts", charts = self.charts }
  for _, each in ipairs(tables) do
    add(each.rows[1] and not leads(each) and document.table_section(each) or nil)
  end
  add(results_section(rows, "Results", {}))
  return self
end

return document
