-- A chart of rows, as SVG. Whatever a script leaves out of its spec is chosen from the rows.
local axes = require "blasbench.rows.axes"
local Canvas = require "blasbench.chart.canvas"
local core = require "blasbench.core"
local fields = require "blasbench.schema.fields"
local files = require "blasbench.util.files"
local grouping = require "blasbench.util.grouping"
local heatmap_bars = require "blasbench.chart.heatmap_bars"
local labels = require "blasbench.chart.labels"
local lines = require "blasbench.chart.lines"
local plot = require "blasbench.chart.plot"
local text = require "blasbench.util.text"
local values = require "blasbench.util.values"

---A chart has at most 40 series, 60 bars or 40,000 cells.
---@class bb.ChartSpec
---@field kind? "lines"|"points"|"bars"|"heat"|"roofline"|"power" The kind of chart.
---@field x? string The field on the x axis.
---@field y? string The field on the y axis.
---@field value? string The field that gives a heat map its colours.
---@field series? string|string[] The fields that make a series, or name a bar.
---@field hover? string|string[] The fields that a tooltip adds.
---Lines to draw in, in the unit of `y`, as in `{ goal = 700e3 }`.
---@field levels? table<string, number>
---@field title? string The heading.
---@field source? string The start of the line under the heading.
---@field log_x? boolean The x axis is logarithmic.
---@field log_y? boolean The y axis is logarithmic.

---@class bb.Chart
---@field svg string
---@field rows table<string, any>[] The rows and the spec from which it was made.
---@field spec bb.ChartSpec
local Chart = {}
Chart.__index = Chart

---The function that draws each kind of chart.
local DRAW = {
  lines = lines.points, points = lines.points, roofline = lines.roofline, power = lines.power,
  heat = heatmap_bars.heat_map, bars = heatmap_bars.bars,
}

local SPEC_TYPES = {
  kind = "string", x = "string", y = "string", value = "string", series = "table", hover = "table",
  levels = "table", title = "string", source = "string", log_x = "boolean", log_y = "boolean",
}

---@param value any
---@return boolean
local function is_finite(value)
  return type(value) == "number" and value < 1e100 and value > -1e100
end

---Checks a script's arguments. Returns a copy of its spec, in which `series` and `hover` are lists.
---@param rows any
---@param given any
---@return table<string, any>
local function check_spec(rows, given)
  if type(rows) ~= "table" or type(rows[1]) ~= "table" or type(given) ~= "table" then
    core.usage_error(
      "chart takes one or more rows, and a table such as { x = 'size', y = 'gflops' }"
    )
  end
  local spec = {}
  for name, value in pairs(given) do
    if (name == "series" or name == "hover") and type(value) == "string" then
      value = { value }
    end
    spec[name] = value
    if not SPEC_TYPES[name] then
      core.usage_error(
        "chart: " .. text.unknown("part", name, text.sorted_keys(SPEC_TYPES), "see its manual")
      )
    elseif type(spec[name]) ~= SPEC_TYPES[name] then
      core.usage_error(("chart: %s must be a %s"):format(name, SPEC_TYPES[name]))
    end
  end
  if spec.kind and not DRAW[spec.kind] then
    local kinds = text.sorted_keys(DRAW)
    local advice = "the kinds are " .. table.concat(kinds, ", ")
    core.usage_error("chart: " .. text.unknown("kind", spec.kind, kinds, advice))
  end
  local plotted = { given.x, given.y, given.value }
  for _, list in ipairs { plotted, spec.series or {} } do
    for _, name in pairs(list) do
      if not axes.any_row_has(rows, name) then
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

---Returns the field that best describes the speed of some rows. Each timed row has one vote.
---@param rows table<string, any>[]
---@return string
function Chart.metric_of(rows)
  local votes = { gflops = 0, gbps = 0, time_us = 0 }
  for _, row in ipairs(rows) do
    local name = "time_us"
    if row.mode ~= "latency" and row.gflops then
      name = fields.rate_of(row)
    end
    if row.time_us then
      votes[name] = votes[name] + 1
    end
  end
  if votes.time_us > votes.gflops + votes.gbps then
    return "time_us"
  elseif votes.gbps > votes.gflops then
    return "gbps"
  end
  return "gflops"
end

---The numbers in these fields are identifiers, not quantities.
local IDENTIFIERS = { device = true, seed = true, algo = true }

---Returns whether a line can be drawn along a field, since it holds a quantity in every row.
---@param rows table<string, any>[]
---@param name string
---@return boolean
local function is_size(rows, name)
  if IDENTIFIERS[name] then
    return false
  end
  for _, row in ipairs(rows) do
    if not is_finite(row[name]) then
      return false
    end
  end
  return true
end

---Returns the sizes among some fields. The size with the most distinct values comes first.
---@param rows table<string, any>[]
---@param names string[]
---@return string[]
function Chart.sizes_among(rows, names)
  local sizes, count = {}, {}
  for index, name in ipairs(names) do
    if is_size(rows, name) then
      sizes[#sizes + 1] = name
      -- The small term breaks ties in favour of the earlier field.
      count[name] = grouping.count(rows, { name }) - index / 1000
    end
  end
  table.sort(sizes, function(a, b)
    return count[a] > count[b]
  end)
  return sizes
end

---Returns whether a row has the values that this kind of chart draws.
---@param row table<string, any>
---@param spec table<string, any>
---@return boolean
function Chart.can_show(row, spec)
  if spec.kind == "heat" then
    return row[spec.x] ~= nil and row[spec.y] ~= nil
      and (is_finite(row[spec.value]) or row[spec.value] == nil)
  elseif (row.status or "ok") ~= "ok" then
    return false
  elseif spec.kind == "power" then
    return (row.trace_w or row.raw_w) ~= nil and lines.power_readings(row)[1] ~= nil
  elseif spec.kind == "roofline" then
    return is_finite(row.gflops)
      and row.gflops > 0
      and (row.flops or 0) > 0
      and (row.bytes or 0) > 0
  end
  return is_finite(row[spec.y]) and (spec.kind == "bars" or is_finite(row[spec.x]))
end

---Returns whether a row has failed, and has a place on the x axis where a chart can mark that.
---@param row table<string, any>
---@param x string
---@return boolean
function Chart.is_failure_at(row, x)
  return (row.status == "wrong" or row.status == "error") and is_finite(row[x])
end

---Fills in the spec's `kind`, `x`, `y` and `value` where the script has left them out.
---@param rows table<string, any>[]
---@param spec table<string, any>
local function choose_fields(rows, spec)
  local sizes = {}
  if not (spec.x and spec.y) then
    sizes = Chart.sizes_among(rows, axes.of(rows))
  end
  if not spec.kind then
    if spec.value then
      spec.kind = "heat"
    elseif spec.x or sizes[1] then
      spec.kind = "lines"
    else
      spec.kind = "bars"
    end
  end
  if spec.kind == "heat" then
    spec.x = spec.x or sizes[sizes[1] == spec.y and 2 or 1]
    spec.y = spec.y or sizes[sizes[1] == spec.x and 2 or 1]
    spec.value = spec.value or Chart.metric_of(rows)
    if not (spec.x and spec.y) then
      core.usage_error "chart: a heat map needs x and y, and these rows do not vary in two numbers"
    end
  else
    spec.x = spec.x or sizes[1] or "flops"
    spec.y = spec.y or Chart.metric_of(rows)
  end
end

---Chooses the fields that divide the rows into series, or that name the bars.
---@param rows table<string, any>[]
---@param spec table<string, any>
---@param row_axes string[]
---@return string[]
local function default_series(rows, spec, row_axes)
  local all = { table.unpack(row_axes) }
  if spec.kind == "lines" then
    return axes.of(rows, { spec.x })
  elseif spec.kind == "bars" then
    return all[1] and all or { "routine", "type" }
  elseif spec.kind == "power" then
    -- Each row is a series if there are enough colours. Otherwise each GPU is one.
    if #rows <= #plot.COLOURS then
      return all
    elseif axes.varies(rows, "device") then
      return { "device" }
    elseif axes.varies(rows, "record") then
      return { "record" }
    end
    return {}
  end
  -- For points and rooflines, take each field that is not a size while the colours last.
  local names, count = {}, 1
  -- The type comes first, since the peak depends on it.
  table.insert(all, 1, "type")
  for _, name in ipairs(all) do
    if not is_size(rows, name) then
      local new_count = grouping.count(rows, { name, table.unpack(names) })
      if new_count > count and new_count <= #plot.COLOURS then
        names[#names + 1], count = name, new_count
      end
    end
  end
  return names
end

local NOUNS = { gflops = "Rate", gbps = "Bandwidth", time_us = "Time", flops = "work" }

---@param spec table<string, any>
---@return string
local function default_title(spec)
  local y, x = NOUNS[spec.y] or spec.y, NOUNS[spec.x] or spec.x
  if spec.kind == "roofline" then
    return "Roofline"
  elseif spec.kind == "power" then
    return "Power over time"
  elseif spec.kind == "bars" then
    return y
  elseif spec.kind == "heat" then
    return ("%s by %s and %s"):format(NOUNS[spec.value] or spec.value, x, y)
  end
  return ("%s against %s"):format(y, x)
end

---Returns a chart of some rows. What is not given follows from the rows.
---@param rows table<string, any>[]
---@param given? bb.ChartSpec The fields of a chart.
---@param suffix? string Text to append to the title.
---@return bb.Chart
function Chart.new(rows, given, suffix)
  local spec = check_spec(rows, given or {})
  choose_fields(rows, spec)
  local shown, failed = {}, {}
  local has_value = false
  for _, row in ipairs(rows) do
    if Chart.can_show(row, spec) then
      shown[#shown + 1] = row
      -- Only a heat map shows rows that have no value.
      if spec.kind ~= "heat" or row[spec.value] ~= nil then
        has_value = true
      end
    elseif Chart.is_failure_at(row, spec.x) and spec.kind == "lines" then
      failed[#failed + 1] = row
    end
  end
  if not has_value then
    local needs = { power = "the power of a sustained load", roofline = "a rate", bars = spec.y }
    local numbers = ("numbers in %s and %s"):format(spec.x, spec.value or spec.y)
    core.usage_error(("chart: no row that is ok has %s"):format(needs[spec.kind] or numbers))
  end
  -- A heat map uses neither of these, and finding them takes a pass over all rows.
  if spec.kind ~= "heat" and not (spec.series and spec.hover) then
    local row_axes = axes.of(shown)
    spec.series = spec.series or default_series(shown, spec, row_axes)
    spec.hover = spec.hover or row_axes
  end
  local has_legend = spec.kind ~= "bars" and spec.kind ~= "heat"
  if has_legend and grouping.count(shown, spec.series) > 40 then
    core.usage_error "chart: there are at most 40 series; filter the rows, or give series"
  end
  local canvas = Canvas.new()
  local height = DRAW[spec.kind](canvas, shown, spec, failed)
  local title = text.printable((spec.title or default_title(spec)) .. (suffix or ""))
  local source = spec.source
  if not source and not axes.varies(shown, "card") then
    source = shown[1].card
  end
  local subtitle = labels.subtitle(shown, source)
  local svg = canvas:finish(title, subtitle, height)
  return setmetatable({ svg = svg, rows = rows, spec = values.merge(given or {}) }, Chart)
end

---@return string
function Chart:__tostring()
  return self.svg
end

---Writes the chart as an SVG file. The same text is in its field `svg`.
---@param path string
function Chart:save(path)
  if type(path) ~= "string" then
    core.usage_error "save takes the path of an .svg file, as in chart:save 'rates.svg'"
  end
  files.write(path, self.svg)
end

return Chart
