// Runs in MLflow's page before MLflow's own script. Browser tests pin the internals that it uses.

const VIEW_PARAMETER = "viewStateShareKey";
const SEARCH_PARAMETERS = [
  "searchFilter", "orderByKey", "orderByAsc", "startTime", "lifecycleFilter", "modelVersionFilter",
  "datasetsFilter",
];

function adjustUi(viewTagPrefix, landingView) {
  setPreferences();
  allowPreviewDownloads();
  const experimentIds = storeLandingViews(viewTagPrefix + landingView);
  const parseRunsUrl = hash => {
    const [, id, query] = hash.match(/^#\/experiments\/(\d+)\/runs(?:\?(.*))?$/) ?? [];
    return experimentIds.has(id) ? { id, parameters: new URLSearchParams(query) } : null;
  };
  keepViews(parseRunsUrl, landingView);
}

// Otherwise a new browser gets the GenAI menu, and a chat panel over a quarter of the table.
function setPreferences() {
  localStorage["mlflow.workflowType_v1"] ??= '"machine_learning"';
  localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] ??= "true";
}

// The sandbox of an HTML artifact's preview blocks downloads. The report reads the frame's name.
function allowPreviewDownloads() {
  HTMLIFrameElement.prototype.setAttribute = function (name, value) {
    if (name === "sandbox") {
      value += " allow-downloads";
      this.name = "allows-downloads";
    }
    Element.prototype.setAttribute.call(this, name, value);
  };
}

// Make each study's landing view the browser's own view, which MLflow shows whenever it applies no
// saved one. The user's changes stay until the landing view changes. Return the experiments' ids.
function storeLandingViews(viewTag) {
  const request = new XMLHttpRequest(); // Synchronous, so that it precedes MLflow's first read.
  request.open("GET", "ajax-api/2.0/mlflow/experiments/search?max_results=1000", false);
  request.send();
  const experimentIds = new Set();
  for (const { experiment_id: id, tags } of JSON.parse(request.response).experiments ?? []) {
    const view = tags?.find(tag => tag.key === viewTag)?.value;
    if (!view) continue;
    experimentIds.add(id);
    const { state } = JSON.parse(view); // MLflow compresses it if the user saves over the view.
    if (!state.startsWith("{") || localStorage[`protobox.landingView.${id}`] === view) continue;
    localStorage[`MLflowLocalStorage-1.1-ExperimentPage-["${id}"]-ReactComponentState`] = state;
    localStorage[`protobox.landingView.${id}`] = view;
  }
  return experimentIds;
}

// MLflow applies a saved view, or the own view's order, only if the URL has no search parameter.
// It then adds them all to the URL, and the sidebar's links copy `startTime`.
function keepViews(parseRunsUrl, landingView) {
  const formatUrl = ({ id, parameters }) => `#/experiments/${id}/runs?${parameters}`;

  function removeSearchParameters() {
    const url = parseRunsUrl(location.hash);
    if (!url) return;
    // The landing view's columns are the own view's, so its URL can keep the user's search.
    const view = url.parameters.get(VIEW_PARAMETER) ?? landingView;
    const names = view !== landingView ? SEARCH_PARAMETERS : isSidebarUrl(url) ? ["startTime"] : [];
    for (const name of names) url.parameters.delete(name);
    history.replaceState(history.state, "", formatUrl(url));
  }

  removeSearchParameters();
  addEventListener("popstate", removeSearchParameters);
  addEventListener("click", event => {
    const url = parseRunsUrl(event.target.closest("a")?.hash ?? "");
    if (!url || !isSidebarUrl(url) || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault(); // MLflow's router would navigate without a popstate event.
    // A saved view stays applied until another replaces it.
    if (location.hash.includes(VIEW_PARAMETER)) url.parameters.set(VIEW_PARAMETER, landingView);
    location.hash = formatUrl(url);
  }, { capture: true });
}

function isSidebarUrl({ parameters }) {
  return SEARCH_PARAMETERS.every(name => parameters.has(name) === (name === "startTime"));
}
