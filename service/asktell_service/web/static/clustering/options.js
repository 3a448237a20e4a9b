// The server's messages name options, which the user knows by their labels in the forms.

export const OPTIONS = {
  sheet: "Sheet",
  delimiter: "Delimiter",
  decimal: "Decimal mark",
  header: "Header line",
  encoding: "Encoding",
  na: "Words for a missing value",
  text: "Columns of text",
  columns: "Columns",
  id_column: "Column that names a row",
  transform: "Keep long tails and rare flags from taking over",
};

export const byLabels = (message) =>
  message.replace(/[Tt]he option (\w+)/g, (words, name) => (Object.hasOwn(OPTIONS, name) ? `“${OPTIONS[name]}”` : words));
