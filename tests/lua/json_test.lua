-- Tests bb.json, and the compact rows of bb.load.
local bb = require "blasbench"
local lu = require "luaunit"
local support = require "support"

local json = bb.json
local tests = {}

function tests.every_kind_of_value_is_decoded()
  local value = json.decode [[ { "list": [1, null, "two", [], {"deep": false}], // a comment
    "text": "a\"\\\n\u00e9\ud83d\ude00", "twice": 1, "twice": 2 } ]]
  lu.assertEquals(value.list, { 1, json.null, "two", {}, { deep = false } })
  lu.assertIs(value.list[2], json.null)
  lu.assertEquals({ value.text, value.twice }, { 'a"\\\n\u{E9}\u{1F600}', 2 })
  lu.assertEquals({ json.decode "false", (json.decode "7") }, { false, 7 })
end

function tests.whole_numbers_are_integers_with_all_their_bits()
  local list = json.decode "[9007199254740993, -9223372036854775808, 128.0, 1e3, 0.1, 1e30]"
  lu.assertEquals(list, { (1 << 53) + 1, math.mininteger, 128, 1000, 0.1, 1e30 })
  lu.assertEquals({ math.type(list[3]), math.type(list[4]) }, { "integer", "integer" })
  local encoded = json.encode { math.mininteger, math.maxinteger, 0, 0.1 + 0.2, 1 / 0 }
  lu.assertEquals(encoded, "[-9223372036854775808,9223372036854775807,0,0.30000000000000004,null]")
end

function tests.long_lists_and_objects_come_back_whole()
  local list, object = {}, {}
  for index = 1, 2000 do
    list[index], object["k" .. index] = { index }, index
  end
  lu.assertEquals(json.decode(json.encode { list, object }), { list, object })
end

function tests.members_are_sorted_and_text_becomes_valid()
  local value = { b = "\xFF<\0", a = { z = json.null, y = true }, c = {} }
  lu.assertEquals(json.encode(value), '{"a":{"y":true,"z":null},"b":"\u{FFFD}<\\u0000","c":{}}')
end

function tests.a_value_that_json_cannot_hold_is_an_error()
  local cycle = {}
  cycle[1] = cycle
  lu.assertErrorMsgContains("contains itself", json.encode, cycle)
  lu.assertErrorMsgContains("a function", json.encode, { print })
  lu.assertErrorMsgContains("keys are strings", json.encode, { 1, a = 2 })
  lu.assertErrorMsgContains("keys are strings", json.encode, { [1] = 1, [3] = 3 })
end

function tests.bad_text_gives_its_line_and_its_cause()
  for text, message in pairs {
    ['{\n"a": 1,\n"b" 2}'] = "line 3: ", ["[1, 2"] = "ends too early", [""] = "ends too early",
    ["{} {}"] = "trailing", [("["):rep(1e6)] = "nested more than 100 deep",
    ["[" .. ("1"):rep(500) .. "]"] = "too long", ['{} "open'] = "trailing",
    ['["open'] = "ends too early",
  } do
    local value, cause = json.decode(text)
    lu.assertNil(value)
    lu.assertStrContains(cause, message)
  end
end

function tests.a_file_is_read_however_it_was_saved()
  local utf16 = "\xFF\xFE" .. ('{\r\n"m": 64\r\n}'):gsub(".", "%0\0")
  for _, content in ipairs { '\u{FEFF}{"m": 64}\r\n', utf16 } do
    lu.assertEquals(json.read(support.write(support.path ".json", content)), { m = 64 })
  end
  local path = support.write(support.path ".json", "{\nm: 64}")
  lu.assertErrorMsgContains(path .. " is not JSON: line 2", json.read, path)
  lu.assertErrorMsgContains("cannot read", json.read, path .. ".missing")
end

local function plain_copies(rows)
  local copies = {}
  for index, row in ipairs(rows) do
    copies[index] = bb.merge(row)
  end
  return copies
end

function tests.compact_rows_have_the_same_fields_as_plain_ones()
  local start = '{"label":"a","routine":"gemm",'
  local lines = {
    '{"blasbench":1}',
    start .. '"m":64,"n":8,"status":"ok","time_us":1.5}',
    start .. '"m":640,"n":8,"status":"ok","time_us":1.55}',
    start .. '"m":6,"n":8,"status":"ok","time_us":1.5,"more":true}',
    start .. '"m":64,"between":1,"n":8,"status":"ok","time_us":1.5}',
    start .. '"m":64,"status":"ok","time_us":1.5}',
    start .. '"m":64,"n":null,"status":"ok","time_us":1.5}',
    start .. '"n":8,"m":65,"status":"wrong","reason":"x,\\"m\\":64,"}',
    '{"label":",\\"routine\\":\\"gemm\\"","routine":"gemv","m":64,"n":8,"status":"ok","time_us":2}',
    '{ "label": "a", "routine": "gemm", "m": 1.0, "n": 8, "status": "ok", "time_us": 1.5 }',
    start .. '"m":64,"n":8,"status":"ok","time_us":1.5}\r',
    start .. '"m":64,"n":8,"status":"ok","time_us":1.5}',
  }
  local path = support.write(support.path ".jsonl", table.concat(lines, "\n"))
  local plain, compact = bb.load(path), bb.load(path, { compact = true })
  lu.assertEquals(#compact, #lines - 1)
  lu.assertEquals(plain_copies(compact), plain_copies(plain))
  lu.assertEquals({ rawget(compact[2], "m"), rawget(compact[2], "n") }, { 640, nil })
  lu.assertEquals(json.encode(compact[2]), json.encode(plain[2]))
  compact[1].n = 9
  lu.assertEquals(compact[2].n, 8)
end

function tests.compact_rows_give_the_same_tables_cases_and_comparisons()
  for _, path in ipairs { "tests/data/accept-1.jsonl", "tests/data/tuning-1.jsonl" } do
    local plain, compact = bb.load(path), bb.load(path, { compact = true })
    lu.assertEquals(tostring(compact), tostring(plain))
    lu.assertEquals(tostring(compact:sort "-time_us"), tostring(plain:sort "-time_us"))
    lu.assertEquals(bb.axes(compact), bb.axes(plain))
    for index, pair in ipairs(bb.compare(plain, compact)) do
      lu.assertEquals(bb.merge(pair.new), pair.old)
      lu.assertEquals(bb.merge(bb.case_of(compact[index])), bb.case_of(plain[index]))
    end
  end
end

function tests.a_bad_line_among_compact_rows_is_named()
  local good = '{"routine":"gemm","m":64,"status":"ok","time_us":1.5}'
  for bad, message in pairs {
    [good:gsub("1.5", '"slow"')] = "time_us is not a number", [good:gsub('"ok"', "7")] = "status",
    [good:gsub("64", "6 4")] = "not a row", [good .. good] = "not a row",
    [good:gsub("^{", ",")] = "not a row", [good:gsub("64", "64,")] = "not a row",
    ["junk" .. good] = "not a row", [good:gsub("64,", "64}")] = "not a row",
  } do
    local content = table.concat({ '{"blasbench":1}', good, bad, good, "" }, "\n")
    local path = support.write(support.path ".jsonl", content)
    local ok, cause = pcall(bb.load, path, { compact = true })
    lu.assertFalse(ok, bad)
    lu.assertStrMatches(cause, ".*:3: .*" .. message .. ".*")
  end
end

function tests.compact_rows_are_encoded_whole_at_any_depth()
  local record = "tests/data/record-1.jsonl"
  local compact, plain = bb.load(record, { compact = true }), bb.load(record)
  lu.assertEquals(bb.json.decode(bb.json.encode { compact })[1], { plain[1], plain[2] })
end

support.on_cpu("json", tests)
