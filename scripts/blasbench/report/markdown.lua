-- A document as GitHub's Markdown, without its charts.
local markdown = {}

---Text that stays text anywhere in a line.
---@param value string
---@return string
local function escaped(value)
  value = value:gsub("[\\`*%[%]<>|&~!#$@]", "\\%0"):gsub("://", "\\://"):gsub("www%.", "www\\.")
  -- Inside a word, an underscore is no emphasis.
  return (
    value:gsub("()_", function(at)
      return not (at > 1 and value:find("^%w_%w", at - 1)) and "\\_" or nil
    end)
  )
end

---The same at the start of one.
---@param value string
---@return string
local function paragraph(value)
  return (escaped(value):gsub("^%s+", ""):gsub("^[-+=]", "\\%0"):gsub("^(%d+)([.)])", "%1\\%2"))
end

---@param lines string[][]
---@param numeric boolean[]
---@return string
local function table_of(lines, numeric)
  local out, rule = {}, {}
  for index, line in ipairs(lines) do
    local cells = {}
    for column, cell in ipairs(line) do
      cells[column], rule[column] = escaped(cell), numeric[column] and "--:" or "---"
    end
    out[#out + 1] = "| " .. table.concat(cells, " | ") .. " |"
    out[#out + 1] = index == 1 and "|" .. table.concat(rule, "|") .. "|" or nil
  end
  return table.concat(out, "\n")
end

---@param document bb.Document
---@return string
function markdown.render(document)
  local blocks = { "# " .. escaped(document.title) }
  blocks[#blocks + 1] = document.subtitle ~= "" and paragraph(document.subtitle) or nil
  blocks[#blocks + 1] = "**" .. escaped(document.verdict) .. "**"
  for _, note in ipairs(document.notes) do
    blocks[#blocks + 1] = paragraph(note)
  end
  for _, section in ipairs(document.sections) do
    blocks[#blocks + 1] = not section.charts and "## " .. escaped(section.title) or nil
    local items = {}
    for index, fact in ipairs(section.facts or {}) do
      items[index] = ("- %s: %s"):format(fact[1], escaped(fact[2]))
    end
    blocks[#blocks + 1] = items[1] and table.concat(items, "\n")
    local caption = table.concat(section.caption or {}, ", ")
    blocks[#blocks + 1] = caption ~= "" and paragraph(caption) or nil
    blocks[#blocks + 1] = section.lines and table_of(section.lines, section.numeric)
  end
  return table.concat(blocks, "\n\n") .. "\n"
end

return markdown
