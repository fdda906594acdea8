// What the nodes need from the page: lists that keep up with the disk, the names of saved files, and plain errors.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { ComfyWidgets } from "../../scripts/widgets.js";

// Each loader, and its widget that lists files.
const LISTS = {
  ArtFlowFootage: "file",
  ArtFlowLoadPFN: "model",
  ArtFlowLoadRestorable: "image",
  ArtFlowLoadStyle: "file",
  ArtFlowPainting: "image",
  ArtFlowPhoto: "image",
};
const SAVERS = ["ArtFlowSaveLUT", "ArtFlowSaveRestorable", "ArtFlowSaveStyle"];
const WIDTH_FOR_TITLES = 290;
const SAVED_BOX_HEIGHT = 60;

const listOf = (node) => node.widgets.find((widget) => widget.name === LISTS[node.comfyClass]);

async function refreshList(node) {
  const widget = listOf(node);
  const reply = await api.fetchApi(`/object_info/${node.comfyClass}`);
  const files = (await reply.json())[node.comfyClass].input.required[widget.name][1].options;
  widget.options.values = files;
  if (!widget.value && files.length) {
    widget.value = files[0];
    widget.callback?.(widget.value);
  }
}

function refreshLists() {
  const graphs = [app.rootGraph, ...app.rootGraph.subgraphs.values()];
  for (const node of graphs.flatMap((graph) => graph.nodes)) {
    if (node.comfyClass in LISTS) refreshList(node);
  }
}

function showSavedFiles(node) {
  const { widget } = ComfyWidgets.STRING(node, "saved", ["STRING", { multiline: true }], app);
  // It belongs in neither the saved workflow nor the prompt.
  widget.serialize = widget.options.serialize = false;
  widget.element.readOnly = widget.options.read_only = true;
  widget.options.getMaxHeight = () => SAVED_BOX_HEIGHT;
  const onExecuted = node.onExecuted;
  node.onExecuted = function (output) {
    onExecuted?.call(this, output);
    widget.value = output.text.join("\n");
  };
}

// The page itself says only that a node failed, and keeps the reason deep in a log.
function explain({ detail: error }) {
  if (!error.exception_type.endsWith(".ArtFlowError")) return;
  const { toast } = app.extensionManager;
  const message = { severity: "error", summary: "ArtFlow", detail: error.exception_message };
  toast.add(message);
  api.addEventListener("execution_start", () => toast.remove(message), { once: true });
}

app.registerExtension({
  name: "ArtFlow",

  setup() {
    // A run may have saved a file, and so may another program while the page was in the background.
    api.addEventListener("execution_success", refreshLists);
    window.addEventListener("focus", refreshLists);
    api.addEventListener("execution_error", explain);
  },

  beforeRegisterNodeDef(_, definition) {
    if (definition.name === "ArtFlowLoadRestorable") {
      definition.input.required.upload = ["IMAGEUPLOAD", { image_upload: true, imageInputName: "image" }];
    }
  },

  nodeCreated(node) {
    if (!node.comfyClass?.startsWith("ArtFlow")) return;
    node.setSize([Math.max(node.size[0], WIDTH_FOR_TITLES), node.size[1]]);
    if (node.comfyClass === "ArtFlowLoadRestorable") {
      // The modern node design would hide the upload button.
      node.widgets.find((widget) => widget.type === "button").options.canvasOnly = false;
    }
    if (node.comfyClass in LISTS) {
      // The examples are served from the host's temp folder, which is of no interest to the user.
      listOf(node).options.getOptionLabel = (file) => file?.replace(/ \[temp\]$/, "") ?? "";
      listOf(node).value ??= ""; // Or an empty list would preview a file called "undefined".
      refreshList(node);
    }
    if (SAVERS.includes(node.comfyClass)) showSavedFiles(node);
  },
});
