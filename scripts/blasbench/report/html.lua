-- A document as one HTML file that needs no network. A table's rows are data in the page, which
-- page.js shows a few at a time; without scripts, the first of them can still be read.
local core = require "blasbench.core"
local escaped = require("blasbench.util.text").markup

local html = {}

local FIRST_ROWS = 50

local JSON_ESCAPES = { ['"'] = '\\"', ["\\"] = "\\\\", ["<"] = "\\u003c" }

---Cells have no control characters.
---@param lines string[][]
---@return string
local function data_of(lines)
  local out, cells = {}, {}
  for index = 2, #lines do
    for column, cell in ipairs(lines[index]) do
      cells[column] = cell:gsub('["\\<]', JSON_ESCAPES)
    end
    out[index - 1] = '["' .. table.concat(cells, '","') .. '"]'
  end
  return '<script type="application/json">[' .. table.concat(out, ",\n") .. "]</script>"
end

---@param section bb.Section
---@return string
local function table_of(section)
  local lines, out = section.lines or {}, { '<div class="table"><div class="scroll"><table>' }
  for index = 1, math.min(#lines, FIRST_ROWS + 1) do
    local tag, cells = index == 1 and "th" or "td", {}
    for column, cell in ipairs(lines[index]) do
      local class = section.numeric[column] and ' class="number"' or ""
      cells[column] = ("<%s%s>%s</%s>"):format(tag, class, escaped(cell), tag)
    end
    local row = "<tr>" .. table.concat(cells) .. "</tr>"
    out[#out + 1] = index == 1 and "<thead>" .. row .. "</thead><tbody>" or row
  end
  out[#out + 1] = "</tbody></table></div>"
  if #lines > FIRST_ROWS + 1 then
    local note = "<noscript><p>These are the first %d of %d rows. The rest need scripts.</p>"
    out[#out + 1] = note:format(FIRST_ROWS, #lines - 1) .. "</noscript>"
  end
  return table.concat(out, "\n") .. data_of(lines) .. "</div>"
end

---@param form string with one %s
---@param items string[]
---@return string
local function each(form, items)
  local out = {}
  for index, item in ipairs(items) do
    out[index] = form:format(escaped(item))
  end
  return table.concat(out, "\n")
end

---@param section bb.Section
---@return string?
local function section_of(section)
  local out = {}
  if section.charts then
    local charts, note = section.charts()
    if not charts[1] then
      return nil
    end
    for index, chart in ipairs(charts) do
      out[index] = "<figure>" .. chart.svg .. "</figure>"
    end
    out = { '<div class="charts">', table.concat(out, "\n"), "</div>", each("<p>%s</p>", { note }) }
  end
  for index, fact in ipairs(section.facts or {}) do
    local class = #fact[2] > 44 and ' class="wide"' or ""
    local item = ("<div%s><dt>%s</dt><dd>%s</dd></div>"):format(class, fact[1], escaped(fact[2]))
    out[#out + 1] = (index == 1 and "<dl>" or "")
      .. item
      .. (index == #section.facts and "</dl>" or "")
  end
  if section.caption then
    out[#out + 1] = '<p class="caption">' .. each("<span>%s</span>", section.caption) .. "</p>"
  end
  out[#out + 1] = section.lines and table_of(section)
  return ("<section%s>\n<h2>%s</h2>\n%s\n</section>"):format(
    section.alarming and ' class="alarming"' or "",
    escaped(section.title),
    table.concat(out, "\n")
  )
end

local PAGE = [[
<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
{style}</style>
</head>
<body>
<header>
<h1>{title}</h1>
<p class="subtitle">{subtitle}</p>
<p class="verdict {mood}">{verdict}</p>
{notes}
</header>
<main>
{sections}
</main>
<footer>Made by blasbench {version}.{method}</footer>
<script>
{script}</script>
</body>
</html>
]]

local METHOD = " A time is that of one call. In burst mode it is the median on a rested device; "
  .. "sustained, it is what the device holds under load. Noise is the samples' interquartile "
  .. "range. A checked result was held against a reference before it was timed, and one that is "
  .. "not right has no rate."

---@param document bb.Document
---@return string
function html.render(document)
  local sections = {}
  for _, section in ipairs(document.sections) do
    sections[#sections + 1] = section_of(section)
  end
  return (
    PAGE:gsub("{(%a+)}", {
      title = escaped(document.title),
      subtitle = escaped(document.subtitle),
      mood = document.passed and "good" or document.passed == false and "bad" or "plain",
      verdict = escaped(document.verdict),
      notes = each('<p class="note">%s</p>', document.notes),
      sections = table.concat(sections, "\n"),
      version = core.version,
      method = (document.rows[1] or {}).status and METHOD or "",
      style = core.sources["page.css"],
      script = core.sources["page.js"],
    })
  )
end

return html
