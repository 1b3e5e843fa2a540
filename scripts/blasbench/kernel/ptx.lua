-- One kernel's part of a module's PTX, and whether two kernels are the same code.
local diff = require "blasbench.kernel.diff"

local ptx = {}

local WORD = "[%a_$%%][%w_$]*"

---The functions and variables of a module, by name. A definition replaces a declaration.
---@param module string
---@return table<string, string>
local function statements_of(module)
  local statements, at = {}, select(2, module:find "%.address_size[^\n]*") + 1
  while module:find("[;{]", at) do
    local mark = module:find("[;{]", at) --[[@as integer]]
    local last = select(2, module:find("^%b{};?", mark)) or mark
    local head = module:sub(at, mark - 1):gsub("%.func%s*%b()", ""):gsub("%.[%w_]+%b()", "")
    local name = head:gsub("%.[%w_]+", ""):match("%f[%w_$]" .. WORD)
    statements[name or ""] = module:sub(at, last):match "^%s*(.*)"
    at = last + 1
  end
  return statements
end

---A kernel with all that it calls and reads, in the order in which it first names them.
---@param module string
---@param symbol string
---@return string[] statements
---@return string[] names
local function reached_from(module, symbol)
  local plain = module:gsub("\n%s*%.file[^\n]*", ""):gsub("//[^\n]*", "")
  local statements = statements_of((plain:gsub("\n%s*%.loc%s[^\n]*", "")))
  local reached, names, seen = { statements[symbol] }, { symbol }, { [symbol] = true }
  for _, statement in ipairs(reached) do
    for word in statement:gmatch("%f[%w_$%%.]" .. WORD) do
      if statements[word] and not seen[word] then
        seen[word], names[#names + 1], reached[#reached + 1] = true, word, statements[word]
      end
    end
  end
  return reached, names
end

---The same statement whatever its registers, labels, parameters and variables are called.
---@param statement string
---@param renamed table<string, string> the module's names
---@return string
local function canonical(statement, renamed)
  local class, count, own = {}, {}, {}
  statement = statement:gsub("%.reg[^;]-(%%%a+)<%d+>;", function(prefix)
    class[prefix] = true
    return ""
  end)
  for label in statement:gmatch("\n%s*(" .. WORD .. ")%s*:%f[^:]") do
    class[label] = "label"
  end
  for space, rest in statement:gmatch "[%s(]%.(%a+)(%s[^,;)%[\n]*)" do
    if space == "param" or space == "local" or space == "shared" then
      class[rest:match "(%S*)%s*$"] = space
    end
  end
  statement = statement:gsub("^%.visible", ""):gsub("^%.weak", "")
  return (
    statement:gsub("%f[%w_$%%.]" .. WORD, function(word)
      local prefix = word:match "^(%%%a+)%d+$"
      local stem = class[prefix] and prefix or class[word] ~= true and class[word]
      if stem and not own[word] and not renamed[word] then
        count[stem] = (count[stem] or 0) + 1
        own[word] = stem .. count[stem]
      end
      return renamed[word] or own[word]
    end)
  )
end

---@param module string
---@param symbol string
---@return string text the kernel's own PTX, without comments
---@return string[] lines of that, with names and register numbers set aside
function ptx.of_kernel(module, symbol)
  local statements, names = reached_from(module, symbol)
  local renamed, lines, shown = {}, {}, { module:match "%.version.-%.address_size %d+" }
  for index, name in ipairs(names) do
    -- An external function is known by nothing but its name.
    local external = statements[index]:find "^%.extern%s+%.func"
    renamed[name] = external and name or index == 1 and "kernel" or "symbol" .. index - 1
  end
  for _, statement in ipairs(statements) do
    table.insert(shown, 2, (statement:gsub("[ \t]+\n", "\n"):gsub("\n\n\n+", "\n\n")))
    for line in canonical(statement, renamed):gmatch "%S[^\n]*" do
      lines[#lines + 1] = line:gsub("%s+", " "):gsub(" $", "")
    end
  end
  return table.concat(shown, "\n\n") .. "\n", lines
end

---FNV-1a, which is enough to notice that a kernel has changed.
---@param text string
---@return string
function ptx.hash(text)
  local hash = 0xcbf29ce484222325
  for index = 1, #text do
    hash = (hash ~ text:byte(index)) * 0x100000001b3
  end
  return ("%016x"):format(hash)
end

---One more register renumbers all that follow, so numbers count only where nothing else differs.
---@param old string[]
---@param new string[]
---@return string
function ptx.difference(old, new)
  local shown = diff.lines(old, new, function(line)
    return (line:gsub("(%%%a+)%d+", "%1"):gsub("label%d+", "label"))
  end)
  return shown ~= "" and shown or diff.lines(old, new, tostring)
end

return ptx
