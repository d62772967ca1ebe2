// A plugin for Swagger UI, so that a form sends what it shows, and an answer is saved under the server's name for it.
const betaline = ({ React }) => {
  const { createElement: element, Fragment, useEffect, useMemo, useRef } = React;

  const isBareFile = (mediaType) => mediaType && !["application/json", "multipart/form-data"].includes(mediaType);
  const isFile = (value) => value instanceof File;

  // A file input that shows `file`. Swagger UI's own show the last file that was picked in them, whatever is sent.
  const Chooser = ({ file, onPick, multiple, invalid }) => {
    const input = useRef();
    useEffect(() => {
      const shown = new DataTransfer();
      if (file) shown.items.add(file);
      input.current.files = shown.files;
    });
    const onChange = (event) => onPick([...event.target.files]);
    return element(
      "div",
      { className: "chooser" },
      element("input", { ref: input, type: "file", className: invalid ? "invalid" : "", multiple, onChange }),
      file && element("button", { className: "btn btn-sm", onClick: () => onPick([]) }, "Remove"),
    );
  };

  // A row for each file. A field that takes several ends with an empty row.
  const Files = ({ value, onChange, several, invalid }) => {
    const files = [value].flat().filter(isFile);
    useEffect(() => {
      if (value && !files.length) onChange(""); // Swagger UI's placeholder, such as the word "string"
    });
    const replace = (at, picked) => {
      const kept = [...files.slice(0, at), ...picked, ...files.slice(at + 1)];
      onChange(several && kept.length ? kept : (kept[0] ?? ""));
    };
    const rows = several || !files.length ? [...files, undefined] : files;
    return rows.map((file, at) =>
      element(Chooser, { key: at, file, invalid, multiple: several, onPick: (picked) => replace(at, picked) }),
    );
  };

  const withErrors = (control, errors) => {
    const messages = errors.map((error) => error.error ?? error);
    const note = messages.length > 0 && element("p", { className: "field-error", role: "alert" }, messages.join(" "));
    return element(Fragment, null, control, note);
  };

  const field = (Field) => (props) => {
    const { schema, value, onChange } = props;
    // A field of the body can only be wrong by being empty, so its error goes once it is filled in.
    const mended = "dispatchInitialValue" in props && value;
    const errors = mended ? [] : (props.errors?.toJS?.() ?? []);
    const several = schema?.getIn(["items", "format"]) === "binary";
    if (several || schema?.get("format") === "binary") {
      return withErrors(element(Files, { value, onChange, several, invalid: errors.length > 0 }), errors);
    }
    return withErrors(element(Field, mended ? { ...props, errors: props.errors.clear() } : props), errors);
  };

  const requestBody = (Body) => (props) => {
    const { contentType, requestBodyValue: value, onChange } = props;
    if (!props.isExecute || !isBareFile(contentType)) return element(Body, props);
    const errors = isFile(value) ? [] : (props.requestBodyErrors?.toJS() ?? []);
    return withErrors(element(Files, { value, onChange, invalid: errors.length > 0 }), errors);
  };

  // The list of media types picks its first one whenever it is drawn anew, as when a route is reopened.
  const mediaTypes = (List) => (props) => {
    const drawn = useRef(false);
    useEffect(() => {
      drawn.current = true;
    }, []);
    return element(List, { ...props, onChange: (type) => (drawn.current || !props.value) && props.onChange(type) });
  };

  // What was entered for one media type makes no sense as another.
  const setRequestContentType = (set, system) => (choice) => {
    const { pathMethod, value } = choice;
    if (system.oas3Selectors.requestContentType(...pathMethod) !== value) {
      system.oas3Actions.setRequestBodyValue({ pathMethod, value: undefined });
    }
    return set(choice);
  };

  // The query fields of a bare file show only with such a body, or while they hold a value.
  const parameterRow = (Row, system) => (props) => {
    const mediaType = system.oas3Selectors.requestContentType(...props.pathMethod);
    const idle = props.param.get("x-bare-file") && !isBareFile(mediaType) && !props.param.get("value");
    return idle ? null : element(Row, props);
  };

  // The field that stops a request may be many screens above the button.
  const execute = (Button) => (props) => {
    const onClick = ({ currentTarget }) => {
      const route = currentTarget.closest(".opblock");
      setTimeout(() => {
        const wrong = route.querySelector(".invalid");
        wrong?.scrollIntoView({ block: "center" });
        wrong?.focus();
      }, 50); // Swagger UI marks the parameters after 40 ms
    };
    return element("div", { style: { display: "contents" }, onClick }, element(Button, props));
  };

  // Every key press draws the whole page again, and most of that time would go into parsing the same descriptions.
  const markdown = (Text) => (props) => useMemo(() => element(Text, props), [props.source, props.className]);

  const NamedAnswer = ({ name, Body, ...props }) => {
    const { content, contentType: type } = props;
    const url = useMemo(() => URL.createObjectURL(new Blob([content], { type })), [content, type]);
    useEffect(() => () => URL.revokeObjectURL(url), [url]);
    let shown = element(Body, props);
    // A report holds callers' text, so its frame may run no script.
    if (type.startsWith("text/html")) shown = element("iframe", { src: url, sandbox: "", title: name });
    if (type.startsWith("image/")) shown = element("img", { src: url, alt: name });
    const link = element("a", { href: url, download: name }, "Download file");
    return element("div", { className: "named-answer" }, link, shown);
  };

  // Swagger UI uses the server's file name only for an attachment, and guesses a wrong ending for the rest.
  const responseBody = (Body) => (props) => {
    const name = /^inline; filename="(.+)"$/.exec(props.headers?.["content-disposition"])?.[1];
    return name ? element(NamedAnswer, { ...props, name, Body }) : element(Body, props);
  };

  return {
    // Without the box "Send empty value", which starts ticked, an empty field is not sent.
    components: { ParameterIncludeEmpty: () => null },
    wrapComponents: {
      JsonSchemaForm: field,
      Markdown: markdown,
      RequestBody: requestBody,
      contentType: mediaTypes,
      execute,
      parameterRow,
      responseBody,
    },
    statePlugins: { oas3: { wrapActions: { setRequestContentType } } },
  };
};
