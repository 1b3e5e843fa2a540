-- Tests the reading of lists of cases from CSV files.
local bb = require "blasbench"
local lu = require "luaunit"
local support = require "support"

local tests = {}

local function file_of(content)
  return support.write(support.path ".csv", content)
end

local function read(content)
  return bb.read_cases(file_of(content))
end

local function refuses(content, message)
  lu.assertErrorMsgContains(message, read, content)
end

function tests.a_line_named_sum_is_a_case_if_it_has_sizes_of_its_own()
  lu.assertEquals(support.column(read "label,m\na,8\nb,4\nsum,16\ntotal,8", "m"), { 8, 4, 16, 8 })
end

local function described(cases, names)
  local lines = {}
  for index, row in ipairs(bb.plan { routine = "gemm", cases = cases, device = 0 }) do
    lines[index] = names:gsub("%S+", function(name)
      return tostring(row[name])
    end)
  end
  return lines
end

function tests.pytorchs_headings_and_types_are_understood()
  lu.assertEquals(
    described("tests/data/shapes/torch_shapes.csv", "type m n k epilogue impl"),
    { "bf16 8 96 160 default cublas", "f16 16 96 160 bias cublaslt" }
  )
  local results = read "bias,dtype,m,epilogue,impl,status,checked\n1,x,8,relu,cublaslt,ok,true"
  lu.assertEquals(results, { { m = 8, epilogue = "relu", impl = "cublaslt" } })
end

function tests.the_lists_of_pytorchs_tunable_op_are_read()
  local names = "type m n k transa lda batch epilogue ascale"
  lu.assertEquals(
    described("tests/data/shapes/tunableop.csv", names),
    { "bf16 96 8 160 T 160 1 default none" }
  )
  local untuned = "GemmAndBiasTunableOp_Half_NT,nt_8_4_2\r\n"
    .. "GemmStridedBatchedTunableOp_float_NN,nn_8_4_2_B_3_ld_16_2_8\r\n"
    .. "ScaledGemmTunableOp_Float8_e4m3fn_Float8_e4m3fn_BFloat16_TN,"
    .. "tn_32_16_64_ld_64_64_32_rw_1_bias_BFloat16\r\n"
  lu.assertEquals(described(file_of(untuned), names), {
    "f16 8 4 2 N 8 1 bias none",
    "f32 8 4 2 N 16 3 nil nil",
    "e4m3 32 16 64 T 64 1 bias vector",
  })
  refuses("Validator,PT_VERSION,2.9.0\n", "lists no GEMM")
  refuses(untuned .. "GemmTunableOp_Half_TN,tn_8", "line 4: this is not a GEMM")
  refuses((untuned:gsub("e4m3fn", "e4m3fnuz")), "line 3: blasbench has no GEMM with the types")
end

function tests.one_case_too_many_is_refused_before_any_is_read()
  -- The first case is not valid, so reading it would give another error.
  refuses("m,n\nx,y\n" .. ("1,2\n"):rep(1000000), "more than a million cases")
  refuses("m,n\nx,y\n# a comment\nm,n\n" .. ("1,2\n"):rep(999999), "line 2")
end

function tests.a_spreadsheets_error_in_the_first_column_is_not_a_comment()
  refuses("m,n\n#DIV/0!,96\n16,96\n", "line 2")
  refuses("m,n\n16,96\n#N/A,96\n", "line 3")
end

function tests.a_list_is_read_however_it_was_saved()
  local expected = {
    { label = "größe", m = 4096, n = 8, alpha = 0.5, transa = "t" },
    { label = "b", m = 1, n = 2, alpha = -2, transa = "n" },
  }
  local plain = "label,m,n,alpha,transa\ngröße,4096,8,0.5,T\nb,1,2,-2,N\n"
  local utf16 = "\xFF\xFE" .. plain:gsub(",", "\t"):gsub(utf8.charpattern, function(letter)
      return ("<I2"):pack(utf8.codepoint(letter))
    end)
  for _, content in ipairs {
    plain,
    utf16,
    "\u{FEFF}" .. plain:gsub("\n", "\r\n"),
    (plain:gsub("\n", "\r")),
    (plain:gsub("öß", "\xF6\xDF")),
    'Shapes, by "size"\n\n# from the model\n'
      .. plain:gsub("\n", "\n,,,,\n")
      .. plain:match "^.-\n",
    "sep=;\nName; M ;N;Alpha;Trans A;Notes;\ngröße; 4.096 ;8,0;0,5;t;a, b;\n\nb;1;2;\u{2212}2;n",
    '"label","m","n","alpha","trans_a"\n"größe", "4,096" ,"8","0,5","T"\n"b","1.0","2",-2e0,N\n',
    ",label,m,n,alpha,transa,#count\n0,größe,4Ki,8,.5,T,7\n1,b,1,2,-2,N,9\n",
    "label\tm\tn\talpha\ttransa\ngröße\t4\u{A0}096\t8\t0.5\tT\nb\t1\t2\t-2\tN\n",
  } do
    lu.assertEquals(read(content), expected, content)
  end
end

function tests.cells_may_be_empty_quoted_complex_or_true()
  lu.assertEquals(read 'size,label,beta,fast accum\n8,"a, ""b""\nc",,FALSE\n9,007,"1,5+2i",True', {
    { size = 8, label = 'a, "b"\nc', fast_accum = false },
    { size = 9, label = "007", beta = "1.5+2i", fast_accum = true },
  })
  lu.assertEquals(read "m,alpha\n1.000,1.125", { { m = 1, alpha = 1.125 } })
  lu.assertEquals(read "m;alpha\n1.048.576;0,125", { { m = 1048576, alpha = 0.125 } })
end

function tests.ambiguous_input_is_refused_with_its_line_and_column()
  refuses("m;n\n\n8;2.000", "line 3, column 2: '2.000' could have a decimal mark or")
  refuses("Title\nm;alpha\n8;1,500", "line 3, column 2: '1,500' could")
  refuses('m,n\n"1,000",8', "line 2, column 1: '1,000' could")
  refuses("m,n\n1.05E+06,8", "line 2, column 1: '1.05E+06' may have been rounded")
  refuses("m,alpha\n8,0,5", "line 2, column 3: '5' has no heading")
  refuses("m,n,k,notes\n4,096,8,8", "line 2, column 2: '096' may be the end")
  refuses("name,m\na,8\nb,4\nTotal,12", "line 4, column 1: this line looks like a total")
  refuses("name,m,count\na,8,1\nSum,,1", "line 3, column 1: this line looks like a total")
  refuses("m,n\n8,8\nm,n,k\n1,2,3", "line 3, column 1: m must be")
  refuses("m,status,bacth\n8,done,2", "did you mean batch?")
  refuses("m,n,M\n1,2,3", "line 1, column 3: m is also column 1")
end

function tests.errors_give_their_line_and_column()
  refuses("m,tarnsa\n8,T", "line 1, column 2: unknown key 'tarnsa'; did you mean transa?")
  refuses('label,m\n"a\nb",8\nc,8.5', "line 4, column 2: m must be a whole number")
  refuses("size\n-8", "line 2, column 1: size must be")
  refuses("m,transa\n8,X", "line 2, column 2: transa must be")
  refuses("m,alpha\n8,one", "line 2, column 2: alpha must be a number")
  refuses('m,label\n8,"a\n9,b', "line 2, column 2: this quote is never closed")
  refuses("128,256,512\n", "has no header")
  refuses("", "has no header")
  refuses("m,n,k\n\n", "no case under it")
  refuses("PK\3\4", "save its sheet as CSV")
  refuses("m\n" .. ("1\n"):rep(1000200), "more than a million")
  local short = file_of "m,n,k\n1,2,3\n4,5\n"
  support.complains(2, "sweep --dry-run --cases " .. short, "line 3: gemm: k is missing")
end

function tests.the_options_give_what_the_file_does_not()
  local shapes = file_of "m,n,k,type\n3,4,5,D\n6,7,8,\n"
  local record, csv = support.path ".jsonl", support.path ".csv"
  support.exits(
    0,
    ("sweep --device cpu --type z --cases %s --out %s --out %s"):format(shapes, record, csv)
  )
  local rows = bb.load(record)
  lu.assertEquals({ support.column(rows, "type"), rows[2].k }, { { "f64", "cf64" }, 8 })
  local again = bb.plan { cases = csv, device = "cpu" }
  lu.assertEquals(
    support.column(bb.compare(rows, { bb.merge(again[2], { status = "ok" }) }), "verdict"),
    { "missing", "untimed" }
  )
  lu.assertStrContains(support.exits(0, "gemm --dry-run --type s --cases " .. shapes), "f64")
  support.complains(2, "sweep --m 9 --cases " .. shapes, "has its own m")
  support.complains(
    2,
    ("sweep --cases %s --out %s"):format(shapes, shapes),
    "would replace the list"
  )
end

support.on_cpu("csv", tests)
