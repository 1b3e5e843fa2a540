-- Prints one of the manual's reference pages, which it makes from the code. `make reference` runs
-- it from the root of the source tree.
package.path = "scripts/packaging/?.lua;" .. package.path
local annotations = require "annotations"
local bb = require "blasbench"
local known_defects = require "blasbench.rows.known_defects"
local program_help = require "program_help"
local result_fields = require "blasbench.schema.result_fields"

local opt = bb.options {
  page = { "keys", "commands, keys, fields, defects, lua, c or python", position = 1 },
  program = { "build/blasbench", "the program whose help is in the page of commands" },
}

---@param rows string[][] The first one has the headings.
---@return string
local function markdown_table(rows)
  local lines = {}
  for index, cells in ipairs(rows) do
    assert(#cells == #rows[1], "the row of " .. cells[1] .. " does not fit the headings")
    lines[index] = ("| %s |"):format(table.concat(cells, " | "))
  end
  table.insert(lines, 2, ("|---"):rep(#rows[1]) .. "|")
  return table.concat(lines, "\n")
end

---@param key bb.Key
---@return string
local function choices_of(key)
  if not key.choices then
    return ""
  elseif key.choices[1] == "f16" and key.name ~= "compute" then
    return "[an element type](cases.md#types)"
  end
  return "`" .. table.concat(key.choices, "`, `") .. "`"
end

---@return string
local function keys_page()
  local rows = { { "Key", "Meaning", "Values", "Default" } }
  for _, key in ipairs(bb.keys) do
    local default = key.default == nil and "" or ("`%s`"):format(key.default)
    table.insert(rows, { ("`%s`"):format(key.name), key.help, choices_of(key), default })
  end
  return "A [case](cases.md) is made of these keys. Each is also an option of `sweep`, with\n"
    .. "dashes for its underscores. The first key varies slowest.\n\n" .. markdown_table(rows)
end

---@return string
local function fields_page()
  local rows = { { "Field", "Meaning" } }
  for _, field in ipairs(result_fields.list) do
    table.insert(rows, { ("`%s`"):format(field.name), (assert(field.help, field.name)) })
  end
  return "A [row](results.md) has its case's [keys](reference-keys.md), and those of these fields\n"
    .. "that apply to it and are known.\n\n" .. markdown_table(rows)
end

---@return string
local function defects_page()
  local rows = { { "Library", "Defect", "Arguments of `sweep` that show it", "Since", "Fixed in" } }
  for _, defect in ipairs(known_defects.list) do
    local number = defect.number and (" (NVIDIA %s)"):format(defect.number) or ""
    local fixes = { defect.fixed_in, table.unpack(defect.patches or {}) }
    table.insert(rows, {
      defect.library, defect.what .. number, ("`%s`"):format(defect.shown_by), defect.from or "",
      table.concat(fixes, ", "),
    })
  end
  return "A failed row that fits one of these [gets its label](failures.md#known-defects).\n"
    .. "Those of cuBLAS were seen in 13.1.0 on Hopper, in plain C too. Their numbers and their\n"
    .. "fixes are from NVIDIA's release notes.\n\n" .. markdown_table(rows)
end

---@return string
local function commands_page()
  local parts = { "This is each command's `--help`. See also [Command line](command-line.md)." }
  ---@param title string
  ---@param text string
  local function add(title, text)
    table.insert(parts, ("## %s\n\n```\n%s\n```"):format(title, text:match "^(.-)%s*$"))
  end
  add("Options of every script", program_help.common_options(opt.program))
  for _, preset in ipairs(bb.presets()) do
    add(preset.name, program_help.own_options(opt.program, preset.name))
  end
  return table.concat(parts, "\n\n")
end

---The header's comments become text, and the declarations between them become blocks of code.
---@return string
local function c_page()
  local header = table.concat(annotations.lines_of "bindings/blasbench.h", "\n")
  local body = header:gsub("\n#ifndef.-struct lua_State;\n", "\n"):gsub("\n#ifdef __c.*", "")
  local parts = { "This is `blasbench.h`. [Embedding](embedding.md) has examples." }
  local paragraphs = body:gsub("BLASBENCH_API ", ""):gsub("\n/%*", "\n\0/*") .. "\0"
  for comment, code in paragraphs:gmatch "/%*(.-)%*/(.-)%z" do
    local text = comment:gsub("\n %* ?", "\n"):gsub("%-%-%- (.-) %-%-%-\n?", "## %1\n\n")
    text = text:gsub(":\n    ", ":\n\n    "):gsub("(\n    [^\n]*\n)(%S)", "%1\n%2")
    table.insert(parts, text:match "^%s*(.-)%s*$")
    if code:find "%S" then
      local declarations = code:match "^%s*(.-)%s*$":gsub("\n        +", "\n    ")
      table.insert(parts, ("```c site\n%s\n```"):format(declarations))
    end
  end
  return table.concat(parts, "\n\n")
end

---Lists the public classes and functions that have a docstring, with their documented attributes.
---@return string
local function python_page()
  local rows = { { "Name", "Meaning" } }
  for _, file in ipairs { "__init__.py", "_operand.py" } do
    local lines = annotations.lines_of("bindings/python/blasbench/" .. file)
    local class
    for index, line in ipairs(lines) do
      local name = line:match "^def (%l.*) %->" or line:match "^class (%u%w*)"
      local attribute = line:match "^ +self%.(%l%w*)" or line:match "^    (%l%w*)"
      local comment = index > 1 and lines[index - 1]:match "^ +#: (.*)"
      if name and not line:find "ctypes" then
        class = name
        local plain_name = name:gsub(": [^,)]*", "")
        table.insert(rows, { ("`%s`"):format(plain_name), lines[index + 1]:match '"""(.*)"""' })
      elseif attribute and comment then
        table.insert(rows, { ("`%s.%s`"):format(class, attribute), comment })
      end
    end
  end
  return "These are the names in the module `blasbench`. [Python](python.md) has examples.\n\n"
    .. markdown_table(rows)
end

---@type table<string, { [1]: string, [2]: fun(): string }>
local PAGES = {
  commands = { "commands", commands_page },
  keys = { "keys", keys_page },
  fields = { "result fields", fields_page },
  defects = { "known defects", defects_page },
  lua = { "Lua", require "gen_lua_reference" },
  c = { "C", c_page },
  python = { "Python", python_page },
}

local page = assert(PAGES[opt.page], "there is no such page")
print(("# Reference: %s\n\n<!-- make reference writes this page. -->\n"):format(page[1]))
print(page[2]())
