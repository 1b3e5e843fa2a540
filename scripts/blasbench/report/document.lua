-- What a report says, and in which order. Each view lays the same document out in its own way.
local axes = require "blasbench.rows.axes"
local cards = require "blasbench.rows.gpu_health"
local core = require "blasbench.core"
local facts = require "blasbench.report.environment"
local options = require "blasbench.run.options"
local Outputs = require "blasbench.run.outputs"
local report = require "blasbench.report.table"
local Results = require "blasbench.results.results"
local session = require "blasbench.run.session"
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
---@field records? bb.Part[] in place of the run's own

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
local function section_of(spec)
  local wanted = {}
  for _, name in ipairs(spec.fields) do
    local present = axes.varies(spec.rows, name) or spec.rows[1][name] ~= nil
    wanted[#wanted + 1] = present and name or nil
  end
  local lines, numeric = report.cells(spec.rows, wanted)
  return { title = text.printable(spec.title), lines = lines, numeric = numeric }
end

---The rows of several records say where they are from.
---@param records bb.Part[]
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
---@param records bb.Part[]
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
    left = left + Results.cases_left(part.rows)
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
  local section = section_of { title = title, rows = kept, fields = columns }
  section.caption, section.alarming = once, next(wanted) ~= nil
  return section
end

---@param records bb.Part[]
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
---@param own bb.Part[] the run's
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
    add(each.rows[1] and leads(each) and section_of(each) or nil)
  end
  add(setting)
  add { title = "Charts", charts = self.charts }
  for _, each in ipairs(tables) do
    add(each.rows[1] and not leads(each) and section_of(each) or nil)
  end
  add(results_section(rows, "Results", {}))
  return self
end

local PARTS = {
  title = "string", verdict = "string", passed = "boolean", notes = "table", tables = "table",
  charts = "table", records = "table",
}

---@param list any[]?
---@param is_good fun(item: any): any
---@param form string
local function check_each(list, is_good, form)
  for _, item in ipairs(list or {}) do
    if not is_good(item) then
      core.refuse("report: " .. form)
    end
  end
end

---@param spec any
local function check(spec)
  local names = table.concat(text.sorted_keys(PARTS), ", ")
  for name, value in pairs(type(spec) == "table" and spec or { false }) do
    if type(value) ~= PARTS[name] then
      local cause = PARTS[name] and ("%s must be a %s"):format(name, PARTS[name])
      core.refuse("report: " .. (cause or ("it takes a table with some of " .. names)))
    end
  end
  check_each(spec.notes, function(note)
    return type(note) == "string"
  end, "a note is a string")
  check_each(spec.charts, function(chart)
    return type(chart) == "table" and chart.svg
  end, "charts come from bb.chart")
  check_each(spec.tables, function(each)
    return type(each) == "table" and type(each.title) == "string" and each.rows and each.fields
  end, "a table is { title = ..., rows = ..., fields = ... }")
  check_each(spec.records, function(part)
    return type(part) == "table" and type(part.header) == "table" and type(part.rows) == "table"
  end, "a record is { header = ..., rows = ..., name = ... }")
end

---Prints a report's tables, notes and verdict, and has the views of --out show all of it.
---@param spec bb.Report
function document.request(spec)
  options.check_common()
  check(spec)
  local run, parts = session.run, {}
  for _, path in ipairs(run.swept and {} or run.settings.out) do
    if Outputs.extension(path) == "jsonl" then
      core.refuse(("--out %s: nothing is measured here, so write .html, .md or .csv"):format(path))
    end
  end
  session.outputs()
  for _, each in ipairs(spec.tables or {}) do
    if each.rows[1] and not each.files_only then
      local section = section_of(each)
      parts[#parts + 1] = section.title .. "\n" .. text.columns(section.lines, section.numeric)
    end
  end
  local last = table.move(spec.notes or {}, 1, #(spec.notes or {}), 1, {})
  last[#last + 1] = spec.verdict
  for index, line in ipairs(last) do
    last[index] = text.printable(line)
  end
  parts[#parts + 1] = last[1] and table.concat(last, "\n")
  run.report = spec
  if parts[1] then
    print(table.concat(parts, "\n\n"))
  end
end

return document
