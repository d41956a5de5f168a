# Writes FOLDER/contents.cc, from HTML and from page.js and page.css in FOLDER.
cmake_minimum_required(VERSION 3.25)
file(READ ${HTML} html)
file(READ ${FOLDER}/page.js script)
file(READ ${FOLDER}/page.css style)
string(REPLACE [[data-host="site"]] [[data-host="server"]] html "${html}")
file(WRITE ${FOLDER}/contents.cc "#include \"page/contents.h\"

const std::string_view sfumato::page::kHtml = R\"contents(${html})contents\";
const std::string_view sfumato::page::kScript = R\"contents(${script})contents\";
const std::string_view sfumato::page::kStyle = R\"contents(${style})contents\";
")
