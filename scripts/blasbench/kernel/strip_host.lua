-- NVRTC compiles no host code. This finds the declarations that no kernel can depend on.
local source = require "blasbench.kernel.scan_source"

local host_code = {}

local WORD = "[%a_][%w_]*"

---@param code string
---@param macros table<string, string>
---@param seen table<string, boolean> macros that are being looked into
---@return boolean
local function is_marked(code, macros, seen)
  for word in code:gmatch(WORD) do
    if word:find "^__global" or word:find "^__device" or word:find "^__constant" then
      return true
    elseif macros[word] and not seen[word] then
      seen[word] = true
      if is_marked(macros[word], macros, seen) then
        return true
      end
    end
  end
  return false
end

---A macro from a header may stand for __device__, or for a whole kernel. An operator is called
---without its name, but those of streams are the host's.
---@param item bb.Item
---@param macros table<string, string>
---@return boolean
local function is_for_device(item, macros)
  local macro = item.head:match "%f[%w_](%u[%u%d_]+)%s+[%w_]+[%s*&]+[%w_]"
    or item.is_function and item.head:match "^%s*(%u[%u%d_]+)%s*$"
  return is_marked(item.code, macros, {})
    or macro and not macros[macro]
    or item.name == "operator" and not item.head:find "stream"
end

---Notes the names that some code uses: `true` for any use, and "called" if it may be a function.
---@param code string
---@param macros table<string, string>
---@param named table<string, true|"called">
local function note_names(code, macros, named)
  for before, word, after in code:gmatch("(&?)(" .. WORD .. ")%s*([(<]?)") do
    local new = not named[word]
    named[word] = before .. after ~= "" and "called" or named[word] or true
    if new and macros[word] then
      note_names(macros[word], macros, named)
    end
  end
end

---The items that are for the device, and all that those name.
---@param items bb.Item[]
---@param macros table<string, string>
---@return table<bb.Item, boolean>
local function needed_among(items, macros)
  local needed, named, grown = {}, {}, true
  while grown do
    grown = false
    for _, item in ipairs(items) do
      local use = named[item.name]
      local used = use == "called" or use and not item.is_function
      if not needed[item] and (used or is_for_device(item, macros)) then
        needed[item], grown = true, true
        local own_name = item.is_function and item.name .. "%s*%(" or "^$"
        note_names(item.code:gsub(own_name, "(", 1), macros, named)
      end
    end
  end
  return needed
end

---@param text string
---@return string with only its line ends and its directives
local function directives_of(text)
  local kept, continued = {}, false
  for line in text:gmatch "[^\n]*" do
    local directive = continued or line:find "^%s*#" ~= nil
    kept[#kept + 1], continued = directive and line or "", directive and line:find "\\$" ~= nil
  end
  return table.concat(kept, "\n")
end

---Blanks the host's items that have errors, and its functions that share a kernel's name. Lines
---keep their numbers.
---@param text string
---@param lines integer[] that have errors
---@param kernel string
---@param left_out bb.Item[] gets those items
---@return string
function host_code.remove(text, lines, kernel, left_out)
  local items, macros = source.items(text)
  local needed, pieces, done = needed_among(items, macros), {}, 0
  for _, item in ipairs(items) do
    local faulty = item.is_function and item.scope .. item.name == kernel:match "^[^<]*"
    for _, line in ipairs(lines) do
      faulty = faulty or line >= item.first_line and line <= item.last_line
    end
    if faulty and (not needed[item] or item.code:find "^using%s+namespace") then
      pieces[#pieces + 1] = text:sub(done + 1, item.from - 1)
        .. directives_of(text:sub(item.from, item.to))
      done, left_out[#left_out + 1] = item.to, item
    end
  end
  return table.concat(pieces) .. text:sub(done + 1)
end

return host_code
