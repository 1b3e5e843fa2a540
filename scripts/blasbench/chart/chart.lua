-- A chart of rows, as SVG. What a script leaves out of its description follows from the rows.
local axes = require "blasbench.rows.axes"
local boxes = require "blasbench.chart.heatmap_bars"
local Canvas = require "blasbench.chart.canvas"
local core = require "blasbench.core"
local curves = require "blasbench.chart.lines"
local fields = require "blasbench.schema.fields"
local files = require "blasbench.util.files"
local grouping = require "blasbench.util.grouping"
local plot = require "blasbench.chart.plot"
local text = require "blasbench.util.text"
local words = require "blasbench.chart.labels"

---docs/reports.md describes these.
---@class bb.ChartSpec
---@field kind? "lines"|"points"|"bars"|"heat"|"roofline"|"power"
---@field x? string
---@field y? string
---@field value? string
---@field series? string|string[]
---@field hover? string|string[]
---@field levels? table<string, number>
---@field title? string
---@field source? string
---@field log_x? boolean
---@field log_y? boolean

---@class bb.Chart
---@field svg string
local Chart = {}
Chart.__index = Chart

local drawers = {
  lines = curves.lines, points = curves.points, roofline = curves.roofline, power = curves.power,
  heat = boxes.heat, bars = boxes.bars,
}

local PARTS = {
  kind = "string", x = "string", y = "string", value = "string", series = "table", hover = "table",
  levels = "table", title = "string", source = "string", log_x = "boolean", log_y = "boolean",
}

---@param value any
---@return boolean
local function is_finite(value)
  return type(value) == "number" and math.abs(value) < 1e100
end

---@param rows any
---@param given any
---@return table<string, any>
local function checked(rows, given)
  if type(rows) ~= "table" or type(rows[1]) ~= "table" or type(given) ~= "table" then
    core.usage_error(
      "chart takes one or more rows, and a table such as { x = 'size', y = 'gflops' }"
    )
  end
  local spec, named = {}, { given.x, given.y, given.value }
  for name, value in pairs(given) do
    spec[name] = (name == "series" or name == "hover") and type(value) == "string" and { value }
      or value
    if not PARTS[name] then
      core.usage_error(
        "chart: " .. text.unknown("part", name, text.sorted_keys(PARTS), "see its manual")
      )
    elseif type(spec[name]) ~= PARTS[name] then
      core.usage_error(("chart: %s must be a %s"):format(name, PARTS[name]))
    end
  end
  if spec.kind and not drawers[spec.kind] then
    local kinds = text.sorted_keys(drawers)
    local advice = "the kinds are " .. table.concat(kinds, ", ")
    core.usage_error("chart: " .. text.unknown("kind", spec.kind, kinds, advice))
  end
  for _, list in ipairs { named, spec.series or {} } do
    for _, name in pairs(list) do
      if rows[1][name] == nil and not axes.varies(rows, name) then
        core.usage_error("chart: " .. text.unknown("field", name, fields.of(rows), "no row has it"))
      end
    end
  end
  for name, level in pairs(spec.levels or {}) do
    if type(name) ~= "string" or not is_finite(level) then
      core.usage_error "chart: levels maps names to numbers, as in { goal = 700e3 }"
    end
  end
  return spec
end

---The field that says most about how fast some rows were.
---@param rows table<string, any>[]
---@return string
function Chart.measure_of(rows)
  local votes = { gflops = 0, gbps = 0, time_us = 0 }
  for _, row in ipairs(rows) do
    local name = row.mode ~= "latency" and row.gflops and fields.rate_of(row) or "time_us"
    votes[name] = votes[name] + (row.time_us and 1 or 0)
  end
  return votes.time_us > votes.gflops + votes.gbps and "time_us"
    or votes.gbps > votes.gflops and "gbps"
    or "gflops"
end

local COUNTING = { device = true, seed = true, algo = true }

---Those of the rows' axes along which a line can be drawn, the one with most values first.
---@param rows table<string, any>[]
---@param names string[]
---@return string[]
function Chart.sizes_among(rows, names)
  local sizes, count = {}, {}
  for place, name in ipairs(names) do
    local numeric = not COUNTING[name]
    for _, row in ipairs(rows) do
      numeric = numeric and is_finite(row[name])
    end
    sizes[#sizes + 1] = numeric and name or nil
    count[name] = numeric and #grouping.by_fields(rows, { name }) - place / 1000
  end
  table.sort(sizes, function(a, b)
    return count[a] > count[b]
  end)
  return sizes
end

---Whether a row has what a kind of chart draws.
---@param row table<string, any>
---@param spec table<string, any>
---@return boolean
function Chart.shows(row, spec)
  if spec.kind == "heat" then
    return row[spec.x] ~= nil and row[spec.y] ~= nil
      and (is_finite(row[spec.value]) or row[spec.value] == nil)
  elseif (row.status or "ok") ~= "ok" then
    return false
  elseif spec.kind == "power" then
    return curves.readings(row)[1] ~= nil
  elseif spec.kind == "roofline" then
    return is_finite(row.gflops)
      and row.gflops > 0
      and (row.flops or 0) > 0
      and (row.bytes or 0) > 0
  end
  return is_finite(row[spec.y]) and (spec.kind == "bars" or is_finite(row[spec.x]))
end

---@param rows table<string, any>[]
---@param spec table<string, any>
local function choose_fields(rows, spec)
  local sizes = spec.x and spec.y and {} or Chart.sizes_among(rows, axes.of(rows))
  spec.kind = spec.kind or spec.value and "heat" or (spec.x or sizes[1]) and "lines" or "bars"
  if spec.kind == "heat" then
    spec.x = spec.x or sizes[sizes[1] == spec.y and 2 or 1]
    spec.y = spec.y or sizes[sizes[1] == spec.x and 2 or 1]
    spec.value = spec.value or Chart.measure_of(rows)
    if not (spec.x and spec.y) then
      core.usage_error "chart: a heat map needs x and y, and these rows do not vary in two numbers"
    end
  else
    spec.x, spec.y = spec.x or sizes[1] or "flops", spec.y or Chart.measure_of(rows)
  end
end

---@param rows table<string, any>[]
---@param spec table<string, any>
---@param found string[] the rows' axes
---@return string[]
local function series_for(rows, spec, found)
  local all = { table.unpack(found) }
  if spec.kind == "lines" then
    return axes.of(rows, { spec.x })
  elseif spec.kind == "bars" then
    return all[1] and all or { "routine", "type" }
  elseif spec.kind == "power" then
    local cards = { axes.varies(rows, "device") and "device" or "record" }
    return #rows <= #plot.COLOURS and all or axes.varies(rows, cards[1]) and cards or {}
  end
  local names, sizes = {}, {}
  for _, name in ipairs(Chart.sizes_among(rows, all)) do
    sizes[name] = true
  end
  -- A roof belongs to a type.
  table.insert(all, 1, "type")
  for _, name in ipairs(all) do
    local count = #grouping.by_fields(rows, names)
    local more = not sizes[name] and #grouping.by_fields(rows, { name, table.unpack(names) }) or 0
    names[#names + 1] = more > count and more <= #plot.COLOURS and name or nil
  end
  return names
end

local NOUNS = { gflops = "Rate", gbps = "Bandwidth", time_us = "Time", flops = "work" }

---@param spec table<string, any>
---@return string
local function title_for(spec)
  local y, x = NOUNS[spec.y] or spec.y, NOUNS[spec.x] or spec.x
  return ({
    roofline = "Roofline",
    power = "Power over time",
    bars = y,
    heat = spec.value and ("%s by %s and %s"):format(NOUNS[spec.value] or spec.value, x, y),
  })[spec.kind] or ("%s against %s"):format(y, x)
end

---@param rows table<string, any>[]
---@param given? bb.ChartSpec
---@param suffix? string of its title
---@return bb.Chart
function Chart.new(rows, given, suffix)
  local spec, shown, valued = checked(rows, given or {}), {}, false
  choose_fields(rows, spec)
  for _, row in ipairs(rows) do
    shown[#shown + 1] = Chart.shows(row, spec) and row or nil
    valued = valued or shown[#shown] == row and (spec.kind ~= "heat" or row[spec.value] ~= nil)
  end
  if not valued then
    local needs = { power = "the power of a sustained load", roofline = "a rate", bars = spec.y }
    local numbers = ("numbers in %s and %s"):format(spec.x, spec.value or spec.y)
    core.usage_error(("chart: no row that is ok has %s"):format(needs[spec.kind] or numbers))
  end
  local found = axes.of(shown)
  spec.series, spec.hover = spec.series or series_for(shown, spec, found), spec.hover or found
  local has_legend = spec.kind ~= "bars" and spec.kind ~= "heat"
  if has_legend and #grouping.by_fields(shown, spec.series) > 40 then
    core.usage_error "chart: there are at most 40 series; filter the rows, or give series"
  end
  local canvas = Canvas.new()
  local height = drawers[spec.kind](canvas, shown, spec)
  local title = text.printable((spec.title or title_for(spec)) .. (suffix or ""))
  local subtitle =
    words.common(shown, spec.source or not axes.varies(shown, "card") and shown[1].card)
  return setmetatable({ svg = canvas:finish(title, subtitle, height) }, Chart)
end

---@return string
function Chart:__tostring()
  return self.svg
end

---@param path string
function Chart:save(path)
  if type(path) ~= "string" then
    core.usage_error "save takes the path of an .svg file, as in chart:save 'rates.svg'"
  end
  files.write(path, self.svg)
end

return Chart
