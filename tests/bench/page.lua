-- Writes the benchmarks' tables into a Markdown page. The page marks the place of each with
-- "<!-- bench: PART -->" before it and "<!-- end -->" after it.
local page = {}

local PLACE = "(<!%-%- bench: (%S+) %-%->\n).-(<!%-%- end %-%->)"

-- A table's last column has its target, which the page leaves out.
local function markdown(lines)
  local text = {}
  for index, cells in ipairs(lines) do
    text[index] = ("| %s |\n"):format(table.concat(cells, " | ", 1, #cells - 1))
  end
  table.insert(text, 2, ("|---"):rep(#lines[1] - 1) .. "|\n")
  return table.concat(text)
end

function page.write(path, tables)
  local source <close> = assert(io.open(path, "rb"))
  local content = source:read "a":gsub(PLACE, function(start, name, stop)
    return start .. markdown(assert(tables[name], "no part is called " .. name)) .. stop
  end)
  local target <close> = assert(io.open(path, "wb"))
  assert(target:write(content))
end

return page
