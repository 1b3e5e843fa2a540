-- Formats values as text for people to read. Nothing here depends on the locale.
local core = require "blasbench.core"

local text = {}

---Formats any value. A number keeps all its digits.
---@param value any
---@return string
function text.of(value)
  return type(value) == "number" and core.number_text(value) or tostring(value)
end

---Formats a number with a given count of digits after the decimal point.
---@type fun(value: number, places: integer): string
text.fixed = core.number_text

---Formats a number with a given count of significant digits, without an exponent.
---@param value number
---@param digits integer
---@return string
function text.rounded(value, digits)
  if value == 0 or value ~= value or math.abs(value) == math.huge then
    return text.of(value)
  end
  local before_point = math.floor(math.log(math.abs(value), 10)) + 1
  return core.number_text(value, math.min(math.max(digits - before_point, 0), 12))
end

---Returns a count with its noun, as in "1 case" or "2 cases".
---@param count integer
---@param noun string
---@return string
function text.counted(count, noun)
  return ("%s %s%s"):format(count, noun, count == 1 and "" or "s")
end

---Makes text valid UTF-8, by replacing each invalid byte with U+FFFD.
---@param value string
---@return string
function text.valid(value)
  local pieces, from = {}, 1
  while true do
    local length, bad = utf8.len(value, from)
    if length then
      return table.concat(pieces) .. value:sub(from)
    end
    pieces[#pieces + 1] = value:sub(from, bad - 1) .. "\u{FFFD}"
    from = bad + 1
  end
end

---Escapes control characters, so that the text cannot break a line or send commands to a terminal.
---@param value string
---@return string
function text.printable(value)
  if not value:find "[^ -~]" then
    return value
  end
  ---@param control string
  ---@return string
  local function escaped(control)
    return ("\\x%02x"):format(utf8.codepoint(control))
  end
  -- The second pattern is the UTF-8 of U+0080 to U+009F.
  return (text.valid(value):gsub("[\0-\31\127]", escaped):gsub("\xC2[\x80-\x9F]", escaped))
end

---Returns words as a command line, quoted for a shell.
---@param words any[]
---@return string
function text.shell_command(words)
  local quoted = {}
  for index, word in ipairs(words) do
    word = text.printable(tostring(word))
    if not word:find "^[%w_@%%+=:,./-]+$" then
      word = "'" .. word:gsub("'", "'\\''") .. "'"
    end
    quoted[index] = word
  end
  return table.concat(quoted, " ")
end

local ENTITIES =
  { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;", ['"'] = "&quot;", ["'"] = "&#39;" }

---Escapes text for an element or an attribute of HTML or XML. It also replaces U+FFFE and U+FFFF,
---which XML forbids.
---@param value string Printable text, which may have several lines.
---@return string
function text.escape_xml(value)
  return (value:gsub("[&<>\"']", ENTITIES):gsub("\xEF\xBF[\xBE\xBF]", "\u{FFFD}"))
end

---Counts the edits that turn one word into another. Swapping two adjacent letters is one edit.
---@param a string
---@param b string
---@return integer
local function edit_distance(a, b)
  local edits = {}
  for i = 0, #a do
    edits[i] = { [0] = i }
    for j = 1, #b do
      local best = j
      if i > 0 then
        local cost = a:byte(i) == b:byte(j) and 0 or 1
        best = math.min(edits[i - 1][j] + 1, edits[i][j - 1] + 1, edits[i - 1][j - 1] + cost)
      end
      if i > 1 and j > 1 and a:byte(i) == b:byte(j - 1) and a:byte(i - 1) == b:byte(j) then
        best = math.min(best, edits[i - 2][j - 2] + 1)
      end
      edits[i][j] = best
    end
  end
  return edits[#a][#b]
end

---Our names for words that other tools use. The nearest spelling would be a wrong suggestion.
local SYNONYMS = { dtype = "type", precision = "type", tflops = "gflops" }

---Returns the message "unknown WHAT 'WORD'". It goes on to suggest the known words with the most
---similar spelling, or gives the advice if there is none.
---@param what string
---@param word any
---@param known string[]
---@param advice string
---@return string
function text.unknown(what, word, known, advice)
  word = text.printable(tostring(word):sub(1, 60))
  local is_nearest = {}
  -- A suggestion may be 1 to 3 edits away: the longer the word, the more.
  local least_distance = math.min(#word:gsub("^%-+", "") // 6 + 1, 3)
  local meant = word:lower():gsub("%a+", SYNONYMS)
  for _, candidate in ipairs(known) do
    -- Words are more often cut short than misspelt, so one that starts with the word wins a tie.
    local bonus = candidate:sub(1, #meant) == meant and 0.5 or 0
    local distance = edit_distance(meant, candidate:lower()) - bonus
    if distance < least_distance then
      is_nearest, least_distance = { [candidate] = true }, distance
    elseif distance == least_distance then
      is_nearest[candidate] = true
    end
  end
  local nearest = text.sorted_keys(is_nearest)
  if nearest[1] then
    advice = ("did you mean %s?"):format(table.concat(nearest, " or ", 1, math.min(#nearest, 3)))
  end
  return ("unknown %s '%s'; %s"):format(what, word, advice)
end

---Returns the keys of a Lua table, sorted as strings.
---@param map table
---@return any[]
function text.sorted_keys(map)
  local keys = {}
  for key in pairs(map) do
    keys[#keys + 1] = key
  end
  table.sort(keys, function(a, b)
    return tostring(a) < tostring(b)
  end)
  return keys
end

return text
